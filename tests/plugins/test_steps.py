import re

import h5py
import numpy as np
import pytest

from hotpool.errors import InputError, VideoError
from hotpool.runs.run import Run
from hotpool.settings import Settings
from hotpool.steps.base import Cost, FitStep, VideoStep
from hotpool.steps.graph import all_steps
from tests.plugins.commands import refusal, run
from tests.running import hotpool

SETTINGS = Settings.model_validate({"source": "features", "plugins": {"steps": ["theirs"]}})


class Plain:
    def identity(self):
        return {}

    def cost(self, video, device):
        return Cost(0.001, 8)


class Length(Plain, VideoStep):
    name = stage = "length"
    public = "length.h5"
    reads = ("imported",)

    def load(self, fits, machine):
        return lambda video, inputs: self.compute(inputs)

    def compute(self, inputs):
        return {"windows": len(inputs["imported"]["pooled"])}


class Typical(Plain, FitStep):
    name = stage = "typical"
    reads = ("length",)

    def fit(self, training, machine):
        return {"mean": np.mean([e.inputs["length"]["windows"] for e in training.train])}


class Excess(Plain, VideoStep):
    name, stage, public, reads = "excess", "typical", "excess.h5", ("length", "typical")

    def load(self, fits, machine):
        mean = fits["typical"]["mean"]
        return lambda video, inputs: {"windows": inputs["length"]["windows"] - mean}


def like(step, **changes):
    return type(step.__name__, (step,), changes)


def making(*classes):
    return {"theirs": lambda settings: [step(settings) for step in classes]}


def test_steps_run_in_stages_of_their_own_and_are_published(install, features, tmp_path):
    install(steps=making(Length, Typical, Excess))
    out = tmp_path / "run"
    run(features, out, "plugins.steps=theirs", until="length")
    assert {path.name for path in out.glob("cache/*/")} == {"i3d", "length"}
    run(features, out, "plugins.steps=theirs", until="typical")
    [(fold, roles)] = Run.load(out).folds.items()
    mean = np.mean([int(name[2]) + 1 for name, role in roles.items() if role != "test"])
    with h5py.File(out / "folds" / fold / "excess.h5") as file:
        assert file["b/3.npy/windows"][()] == pytest.approx(4 - mean)


def test_a_model_file_does_not_need_the_steps(install, features, tmp_path):
    install(steps=making(Length))
    run(features, out := tmp_path / "run", "plugins.steps=theirs")
    hotpool("export", out, "--model", "--out", model := tmp_path / "m.safetensors")
    expected = hotpool("predict", out, features / "a/1.npy")
    install()
    assert hotpool("predict", model, features / "a/1.npy") == expected


def test_without_labels_the_steps_that_need_a_fit_are_left_out(install):
    doubt = like(Length, name="doubt", stage="doubt", public=None, reads=("classify",))
    install(steps=making(Length, Typical, Excess, doubt))
    assert list(all_steps(SETTINGS, fitted=False)) == ["imported", "length", "report"]
    assert list(all_steps(SETTINGS))[-5:] == ["length", "typical", "excess", "doubt", "report"]


@pytest.mark.parametrize("fitted", [True, False])
@pytest.mark.parametrize(
    ("classes", "cause"),
    [
        ([Length, like(Length, public=None)], "another step has that name"),
        ([like(Length, name="head")], "another step has that name"),
        ([like(Length, public="Imported.h5")], "write Imported.h5, as the step imported does"),
        ([like(Length, public="../length.h5")], "`public` is '../length.h5'"),
        ([like(Length, stage="My stage")], "`stage` is 'My stage'"),
        ([like(Length, stage="all")], "keeps for itself"),
        ([like(Length, reads=("decode",))], "reads 'decode', which is no step before it (imported"),
        ([like(Length, reads="imported")], "must be a tuple of names"),
        ([like(Length, stage="describe", reads=("classify",))], "from a later stage"),
        ([Length, like(Excess, stage="length", reads=("length",))], "in the same stage"),
        ([Length, Typical, like(Typical, name="second", reads=("typical",))], "in the same stage"),
        ([like(Typical, stage="i3d", reads=())], "which all folds share"),
        ([like(Length, identity=lambda self: {"a": {1}})], "identity as JSON"),
        ([like(Length, inputs=lambda self: 1 / 0)], "in Length.inputs: ZeroDivisionError"),
        ([lambda settings: 1 / 0], "failed to make its steps"),
        ([lambda settings: Length], "must give a list of VideoStep or FitStep objects"),
    ],
)
def test_steps_that_cannot_be_planned_are_refused(install, classes, cause, fitted):
    install(steps=making(*classes))
    with pytest.raises(InputError, match=rf"plug-in theirs \(lab 1.0\) .*{re.escape(cause)}"):
        all_steps(SETTINGS, fitted)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"load": lambda *_: 1 / 0}, "failed in Length.load: ZeroDivisionError"),
        ({"compute": lambda *_: (1 / 0 for _ in "a")}, "failed in Length: ZeroDivisionError"),
        ({"compute": lambda *_: np.ones(3)}, "must give arrays by name from Length"),
        ({"compute": lambda *_: {"a": object()}}, "is not numbers or text"),
        ({"compute": lambda *_: [{"a": np.ones((1, n))} for n in (2, 3)]}, "do not join"),
    ],
)
def test_a_step_that_fails_in_its_job_is_named(install, features, tmp_path, changes, cause):
    install(steps=making(like(Length, **changes)))
    message = refusal(features, tmp_path / "run", "plugins.steps=theirs", until="length")
    assert "the steps plug-in theirs (lab 1.0)" in message and cause in message


def test_a_step_may_refuse_one_video(install, features, tmp_path):
    def compute(self, inputs):
        if inputs["imported"]["pooled"][:, 0].sum() > 35:
            raise VideoError("is too long")
        return {"windows": 1}

    install(steps=making(like(Length, compute=compute)))
    run(features, tmp_path / "run", "plugins.steps=theirs", until="length", status=3)
    failures = Run.load(tmp_path / "run").failures()
    assert {name: failure.cause for name, failure in failures.items()} == {"a/4.npy": "is too long"}


@pytest.mark.parametrize("stage", ["length", "typical"])
def test_a_step_that_gives_nan_is_named_with_the_video(install, features, tmp_path, stage):
    def load(self, fits, machine):
        def compute(video, inputs):
            rows = np.array([1, np.nan if video.id == "a/4.npy" else 2])
            return {"rows": rows, "windows": 1.0, "text": ["a", "b"]}

        return compute

    steps = [like(Length, load=load)]
    if stage == "typical":
        steps = [Length, Typical, like(Excess, load=load)]
    install(steps=making(*steps))
    output = run(features, tmp_path / "run", "plugins.steps=theirs", until=stage)
    title = steps[-1].__name__
    cause = f"the steps plug-in theirs (lab 1.0) gave NaN or infinity from {title}, in 'rows'"
    assert f"Warning: a/4.npy: {cause}" in output
    assert Run.load(tmp_path / "run").video_warnings() == {"a/4.npy": [cause]}
