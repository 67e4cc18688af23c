import errno
import hashlib
import io
import re
import socket
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest
import torch

from hotpool.backbones import weights
from hotpool.backbones.weights import Published
from hotpool.errors import InputError

# `git hash-object` of these bytes.
CONTENT, GIT_BLOB = b"hello\n", "ce013625030ba8dba906f756967f9e9ca394464a"


def state_dict(channels=3, classes=400):
    """I3D's keys, with tiny tensors that all differ."""
    state = {key: torch.full((1,), float(n)) for n, key in enumerate(weights._KEYS)}
    state["Conv3d_1a_7x7.conv3d.weight"] = torch.ones(1, channels, 1, 1, 1)
    state["logits.conv3d.bias"] = torch.ones(classes)
    return state


def other_layout(key):
    branches = {"b0": "0", "b1a": "1.0", "b1b": "1.1", "b2a": "2.0", "b2b": "2.1", "b3b": "3.1"}
    parts = {"bn": "batch3d", "logits": "conv3d_0c_1x1"}
    parts |= {ours: f"branch_{theirs}" for ours, theirs in branches.items()}
    return ".".join(parts.get(part, part.lower()) for part in key.split("."))


@pytest.mark.parametrize("prefix", ["", "module."])
@pytest.mark.parametrize("layout", [str, other_layout])
def test_both_key_layouts_load(tmp_path, prefix, layout):
    state = state_dict()
    saved = {prefix + layout(key): value for key, value in state.items()}
    saved[prefix + layout("Mixed_3b.b0.bn.num_batches_tracked")] = torch.tensor(1)
    torch.save(saved, tmp_path / "w.pt", _use_new_zipfile_serialization=False)
    torch.testing.assert_close(weights.load(tmp_path / "w.pt", "rgb"), state)


@pytest.mark.parametrize(
    ("wrapper", "prefix"),
    [("state_dict", ""), ("state_dict", "model.module."), ("model_state_dict", "module.")],
)
def test_a_checkpoint_from_a_training_loop_loads(tmp_path, wrapper, prefix):
    state = state_dict()
    inside = {prefix + key: value for key, value in state.items()}
    torch.save({"epoch": 3, wrapper: inside, "optimizer": {"state": {}}}, tmp_path / "w.pt")
    torch.testing.assert_close(weights.load(tmp_path / "w.pt", "rgb"), state)


def test_the_real_weights_load(real_weights):
    state = weights.load(real_weights / "rgb_imagenet.pt", "rgb")
    assert state["Conv3d_1a_7x7.conv3d.weight"].shape == (64, 3, 7, 7, 7)


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (state_dict(channels=2), "swapped"),
        (state_dict(classes=157), "has 157 classes"),
        (state_dict() | {"Mixed_4b.b0.bn.bias": torch.tensor([torch.nan])}, "holds NaN"),
        ({"fc.weight": torch.ones(1)}, "not Inception I3D's state dict"),
        ([torch.ones(1)], "holds a list"),
    ],
)
def test_the_wrong_checkpoint_is_named(tmp_path, saved, cause):
    torch.save(saved, tmp_path / "w.pt")
    with pytest.raises(InputError, match=cause):
        weights.load(tmp_path / "w.pt", "rgb")


@pytest.mark.parametrize("zipped", [False, True])
def test_a_cut_off_download_is_named(tmp_path, zipped):
    torch.save(state_dict(), path := tmp_path / "w.pt", _use_new_zipfile_serialization=zipped)
    whole = path.read_bytes()
    for kept in (0, 10, 1024, 8192, len(whole) // 2, len(whole) - 1):
        path.write_bytes(whole[:kept])
        with pytest.raises(InputError, match="cut off"):
            weights.load(path, "rgb")


@pytest.mark.parametrize(
    ("text", "cause"),
    [("\n\n<!DOCTYPE html>", "a web page"), ("version https://git-lfs.github.com", "Git LFS")],
)
def test_text_saved_as_weights_is_named(tmp_path, text, cause):
    (tmp_path / "w.pt").write_text(text)
    with pytest.raises(InputError, match=cause):
        weights.load(tmp_path / "w.pt", "rgb")


@pytest.mark.parametrize("zipped", [False, True])
def test_no_code_from_the_file_is_run(tmp_path, zipped):
    class Touches:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    torch.save(Touches(), tmp_path / "w.pt", _use_new_zipfile_serialization=zipped)
    with pytest.raises(InputError, match="could run code"):
        weights.load(tmp_path / "w.pt", "rgb")
    assert not (tmp_path / "ran").exists()


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOTPOOL_WEIGHTS", str(tmp_path / "weights"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return tmp_path / "weights"


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The one file that a local server gives in place of every published one."""
    (tmp_path / "file").write_bytes(CONTENT)
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as web:
        url = f"http://127.0.0.1:{web.server_port}/file"
        published = {
            "rgb_imagenet.pt": Published(url, sha256=hashlib.sha256(CONTENT).hexdigest()),
            "flow_imagenet.pt": Published(url, git_blob=GIT_BLOB),
        }
        monkeypatch.setattr(weights, "PUBLISHED", published)
        threading.Thread(target=web.serve_forever, args=(0.01,)).start()
        yield tmp_path / "file"
        web.shutdown()


@pytest.mark.parametrize("stream", ["rgb", "flow"])
def test_weights_download_once(folder, served, stream):
    path = weights.locate(stream, download=True)
    served.unlink()
    assert weights.locate(stream, download=True) == path == folder / f"{stream}_imagenet.pt"
    assert path.read_bytes() == CONTENT


@pytest.mark.parametrize("stream", ["rgb", "flow"])
def test_a_download_with_another_digest_leaves_nothing(folder, served, stream):
    served.write_bytes(CONTENT[:-1])
    with pytest.raises(InputError, match="not the published file"):
        weights.locate(stream, download=True)
    assert not list(folder.iterdir())


def test_a_job_never_downloads_and_says_which_file_goes_where(folder, served):
    remedy = f"Save {weights.PUBLISHED['rgb_imagenet.pt'].url} as {folder}/rgb_imagenet.pt"
    with pytest.raises(InputError, match=re.escape(remedy)):
        weights.locate("rgb", download=False)
    assert not folder.exists()


def test_a_server_that_never_answers_is_given_up_on(folder, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}/file"
        monkeypatch.setitem(weights.PUBLISHED, "rgb_imagenet.pt", Published(url))
        monkeypatch.setattr(weights, "TIMEOUT_SECONDS", 0.05)
        with pytest.raises(InputError, match=r"could not be downloaded \(ReadTimeout\)\. Save"):
            weights.locate("rgb", download=True)


def test_class_names_are_optional(folder):
    assert weights.class_names() is None
    folder.mkdir()
    (folder / "label_map.txt").write_text("".join(f"class {n}\n" for n in range(400)))
    assert weights.class_names()[399] == "class 399"


def test_a_read_that_fails_past_the_files_start_is_not_called_damage(tmp_path, monkeypatch):
    class FailingDisk(io.FileIO):
        def read(self, size=-1):
            if not 0 <= size <= 512:
                raise OSError(errno.EIO, "Input/output error")
            return super().read(size)

    torch.save(state_dict(), path := tmp_path / "rgb.pt")
    monkeypatch.setattr(Path, "open", lambda path, *_, **__: FailingDisk(path))
    with pytest.raises(InputError, match=r"rgb\.pt: Input/output error"):
        weights.load(path, "rgb")
