"""A file or a folder of frames is read again when, and only when, it may have changed."""

import os

import pytest

from hotpool.store.hashing import FileHashes, checksum


def test_a_file_is_read_again_only_when_it_changes(tmp_path):
    video = tmp_path / "a.avi"
    video.write_text("one")
    first = FileHashes(tmp_path / "hashes.json")
    assert list(first.read(first.look([str(video)]), remember=True)) == [str(video)]
    second = FileHashes(tmp_path / "hashes.json")
    assert second.look([str(video)]) == {}
    assert second.checksums == first.checksums
    video.write_text("other")
    assert str(video) in FileHashes(tmp_path / "hashes.json").look([str(video)])


def hashed(path, memory):
    hashes = FileHashes(memory)
    list(hashes.read(hashes.look([str(path)]), remember=True))
    return hashes.checksums[str(path)]


def overwrite(file):
    """As `cp -p` or `rsync -t` would, with its size and time of modification kept."""
    before = file.stat()
    while file.stat().st_ctime_ns == before.st_ctime_ns:
        file.write_bytes(b"other")
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    ("change", "counts"),
    [
        (lambda folder: overwrite(folder / "2.png"), True),
        (lambda folder: (folder / "2.png").rename(folder / "3.png"), True),
        (lambda folder: (folder / "2.png").unlink(), True),
        (lambda folder: (folder / "2.png").touch(), False),
        (lambda folder: (folder / ".DS_Store").write_text("icons"), False),
        (lambda folder: (folder / "masks").mkdir(), False),
    ],
)
def test_a_folders_checksum_follows_the_names_and_bytes_of_its_frames(tmp_path, change, counts):
    folder, memory = tmp_path / "frames", tmp_path / "hashes.json"
    folder.mkdir()
    for name in "12":
        (folder / f"{name}.png").write_text(name * 5)
    before = hashed(folder, memory)
    in_a_job = FileHashes(memory)
    change(folder)
    assert (hashed(folder, memory) != before) == counts
    assert (in_a_job.current(str(folder)) != before) == counts


def test_a_pipe_is_refused_since_reading_it_would_never_end(tmp_path):
    os.mkfifo(pipe := tmp_path / "video.mp4")
    hashes = FileHashes(tmp_path / "hashes.json")
    assert not hashes.look([str(pipe)])
    assert hashes.errors[str(pipe)].strerror == "not a regular file"


def test_a_quick_look_reads_no_large_file_even_after_a_move(tmp_path, monkeypatch):
    (path := tmp_path / "a.mp4").write_text("large")
    hashes = FileHashes(tmp_path / "hashes.json")
    list(hashes.read(hashes.look([str(path)]), remember=True))
    known, moved = hashes.checksums[str(path)], path.rename(tmp_path / "b.mp4")
    hashes = FileHashes(tmp_path / "hashes.json")
    monkeypatch.setattr("hotpool.store.hashing.QUICK_BYTES", 4)
    monkeypatch.delattr("hotpool.store.hashing.checksum")
    files = {str(moved): known, str(path): known}
    assert not hashes.seem_changed(files)
    moved.write_text("larger")
    assert hashes.seem_changed(files) == {str(moved)}


def three_known_files(folder):
    paths = [folder / name for name in "abc"]
    for path in paths:
        path.write_text("old")
    return paths, {str(path): checksum(path) for path in paths}


def test_a_quick_look_at_a_copied_project_reads_the_file_that_was_touched_last(
    tmp_path, monkeypatch
):
    paths, known = three_known_files(tmp_path)
    # Until the file system's clock has moved on.
    while paths[1].stat().st_ctime <= paths[2].stat().st_ctime:
        paths[1].write_text("new")
    read = []
    monkeypatch.setattr("hotpool.store.hashing.QUICK_FILES", 1)
    monkeypatch.setattr("hotpool.store.hashing.checksum", lambda p: read.append(p) or checksum(p))
    assert FileHashes(tmp_path / "hashes.json").seem_changed(known) == {str(paths[1])}
    assert read == [paths[1]]


def test_a_quick_look_finds_the_file_that_was_written_last_after_all_were_touched(
    tmp_path, monkeypatch
):
    paths, known = three_known_files(tmp_path)
    paths[0].write_text("new")
    while paths[2].stat().st_ctime <= paths[0].stat().st_ctime:
        for path in paths[1:]:
            os.utime(path, (1, 1))
    monkeypatch.setattr("hotpool.store.hashing.QUICK_FILES", 1)
    assert FileHashes(tmp_path / "hashes.json").seem_changed(known) == {str(paths[0])}
