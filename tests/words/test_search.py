import errno
import json
import shutil
from itertools import pairwise

import numpy as np
import pytest
from huggingface_hub import constants

from hotpool.errors import InputError
from hotpool.runs.run import Run
from hotpool.settings import Settings
from hotpool.store.step_cache import StepCache
from hotpool.words.index import WindowIndex
from hotpool.words.models import text_steps
from hotpool.words.search import UNRELATED, Search
from tests.backbones.tiny_models import save_model
from tests.running import hotpool, invoke
from tests.words.expected import cosines


def best(folder, count=5, backbone="clip"):
    return Search(Run.load(folder), backbone, warn=print).best("kick a ball", count)


def scores(unlabelled_run, model):
    """By id, the windows' seconds and scores."""
    _, found = cosines(unlabelled_run, model, ["kick a ball", *UNRELATED])
    share = 1 if model == "xclip" else 0
    return {name: (s, c[:, 0] - share * c[:, 1:].mean(1)) for name, (s, c) in found.items()}


def exhaustive(unlabelled_run, models):
    """Rows of id, start, end and score, for each window that overlaps no better one listed."""
    by_model = [scores(unlabelled_run, model) for model in models]
    windows = [
        (name, *seconds, np.mean([found[name][1][row] for found in by_model]))
        for name in by_model[0]
        for row, seconds in enumerate(by_model[0][name][0].tolist())
    ]
    rows = []
    for name, start, end, score in sorted(windows, key=lambda window: -window[3]):
        if not any(name == other and a < end and start < b for other, a, b, _ in rows):
            rows.append((name, start, end, score))
    return rows


@pytest.mark.parametrize("models", [["clip"], ["xclip"], ["clip", "xclip"]])
def test_search_lists_the_best_windows_that_do_not_overlap(unlabelled_run, folder, models):
    chosen = ["--backbone", *models] if len(models) == 1 else []
    result = invoke("search", folder, "Kick_a  ball", "--top", 100, "--json", *chosen)
    found, expected = json.loads(result.stdout), exhaustive(unlabelled_run, models)
    assert list(found[0]) == ["id", "start", "end", "score"]
    assert [row["id"] for row in found] == [row[0] for row in expected]
    numbers = [[row["start"], row["end"], row["score"]] for row in found]
    np.testing.assert_allclose(numbers, [row[1:] for row in expected], atol=1e-3)
    assert "broken.mp4: not searched" in result.stderr


def test_two_segments_of_one_file_do_not_list_a_moment_twice(unlabelled_run, tmp_path):
    root = unlabelled_run.parent
    rows = "".join(f"{root}/clips/long.mp4,{start},{start + 8}\n" for start in (0, 1))
    (tmp_path / "parts.csv").write_text(f"video,start,end\n{rows}")
    hotpool(
        "run", tmp_path / "parts.csv", "--out", tmp_path / "run", "--config", root / "tiny.yaml"
    )
    spans = sorted((moment.start, moment.end) for moment in best(tmp_path / "run", 100))
    assert len(spans) > 2
    assert all(end <= start for (_, end), (start, _) in pairwise(spans))


def test_a_shortlist_that_is_too_short_still_fills_the_list_with_adapted_scores(
    unlabelled_run, folder, monkeypatch
):
    monkeypatch.setattr("hotpool.words.search.SHORTLIST", 1)
    expected = scores(unlabelled_run, "xclip")
    found = best(folder, 3, "xclip")
    assert len(found) == 3
    for name, start, end, score in found:
        seconds, of_windows = expected[name]
        assert [score] == pytest.approx(of_windows[(seconds == (start, end)).all(1)], abs=1e-5)


def test_short_windows_are_listed_some_way_apart(folder, monkeypatch):
    monkeypatch.setattr("hotpool.words.search.SHORTEST_MOMENT_SECONDS", 5.0)
    middles = sorted((m.start + m.end) / 2 for m in best(folder, 100) if m.id == "long.mp4")
    assert len(middles) > 1
    assert np.diff(middles).min() >= 5


def test_the_index_is_gathered_once_and_again_when_the_videos_change(folder, monkeypatch):
    first = best(folder)
    with monkeypatch.context() as patch:
        patch.setattr(WindowIndex, "_gathered", None)
        assert best(folder) == first
    run = Run.load(folder)
    run.videos = [video for video in run.videos if video.id != "long.mp4"]
    run.save()
    assert {moment.id for moment in best(folder)} == {"short.mp4", "tiny.mp4"}
    assert len(list(folder.glob("cache/search/*/*.h5"))) == 1
    hotpool("clean", folder)
    assert not list(folder.glob("cache/search/*"))


def test_a_damaged_index_is_gathered_again(folder):
    first = best(folder)
    [pack] = folder.glob("cache/search/*/*.h5")
    data = pack.read_bytes()
    pack.write_bytes(data[:-900] + bytes(900))
    assert best(folder) == first


def test_a_run_folder_that_cannot_be_written_to_is_searched(folder, monkeypatch):
    def refuse(*arguments, **options):
        raise PermissionError(errno.EACCES, "Permission denied")

    with monkeypatch.context() as patch:
        patch.setattr(StepCache, "compute", refuse)
        found = best(folder)
    assert found == best(folder)


@pytest.mark.slow
def test_a_gpu_finds_the_cpus_moments(folder, request):
    expected = best(folder, backbone=None)
    card = request.getfixturevalue("pretend_cuda")
    found = best(folder, backbone=None)
    assert card.operations["download"]
    assert [moment[:3] for moment in found] == [moment[:3] for moment in expected]


def test_other_weights_than_the_runs_are_refused(unlabelled_run, folder, tmp_path):
    other = shutil.copytree(unlabelled_run.parent / "clip", tmp_path / "clip")
    save_model(other, "Siglip")
    state = json.loads((folder / "run.json").read_text())
    state["settings"]["hub"]["models"][0] = str(other)
    (folder / "run.json").write_text(json.dumps(state))
    with pytest.raises(InputError, match="not the hub_clip weights that the run used"):
        best(folder)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([" "], "the text to search for is empty"),
        (["red", "--backbone", "dino"], "no model 'dino' that reads text (it has clip, xclip)"),
    ],
)
def test_bad_arguments_are_named(folder, arguments, cause):
    assert cause in hotpool("search", folder, *arguments, status=2)


def test_a_run_with_no_text_model_says_which_setting_adds_one(tmp_path):
    save_model(tmp_path, "Dinov2")
    settings = Settings(source="videos", hub={"models": [str(tmp_path)]})
    with pytest.raises(InputError) as error:
        text_steps(tmp_path, settings)
    assert f"--set 'hub.models=[{tmp_path}, microsoft/xclip-base-patch32]'" in str(error.value)


def test_the_weights_of_a_model_that_reads_no_text_are_not_needed(
    unlabelled_run, tmp_path, monkeypatch
):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    clip = str(unlabelled_run.parent / "clip")
    settings = Settings(source="videos", hub={"models": ["lab/large", clip]})
    assert [step.model for step in text_steps(tmp_path, settings, "clip")] == [clip]
    # Unless one is chosen, a model must not be left out of the average because it is absent.
    with pytest.raises(InputError, match="lab/large is not a folder, and could not be downloaded"):
        text_steps(tmp_path, settings)

    def download(name, allow_patterns, **_):
        assert allow_patterns == ["config.json"]
        return unlabelled_run.parent / "dino"

    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    assert [step.model for step in text_steps(tmp_path, settings)] == [clip]
