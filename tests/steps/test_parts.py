"""The head `parts`, on made-up features."""

import csv
import json

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.preprocessing import normalize

from hotpool.errors import InputError, VideoError
from hotpool.steps import parts, train
from hotpool.steps.base import Example, Machine, Training
from hotpool.steps.parts import parts_reader
from hotpool.store.result import Result
from tests.learning import fitting
from tests.running import hotpool, invoke, metrics
from tests.tasks.made_up import write_input

WINDOWS, WIDTH = 8, 6


def features(rows):
    windows = np.array([[n, 1, 1] for n in range(len(rows))])
    return Result({"pooled": rows.astype(np.float32), "windows": windows})


def noise(rng, label):
    return rng.normal(size=(WINDOWS, WIDTH))


def shifted(axis_of, amount=1.0):
    """The mean tells the axis that `axis_of` gives a label."""
    return lambda rng, label: noise(rng, label) + amount * np.eye(WIDTH)[axis_of(label)]


def correlated(rng, label):
    """Only the sign with which two features move together tells the label."""
    rows = 0.3 * noise(rng, label)
    rows[:, :2] += rng.normal(size=(WINDOWS, 1)) * [1, 1 if label % 2 else -1]
    return rows


def videos(count, seed, classes=2, **backbones):
    rng = np.random.default_rng(seed)
    return [
        Example(
            str(n % classes),
            None,
            {f"hub_{name}": features(draw(rng, n % classes)) for name, draw in backbones.items()},
        )
        for n in range(count)
    ]


def fit(training, **changes):
    """The fit, and what gives videos' probabilities."""
    models = [name.removeprefix("hub_") for name in training[0].inputs if "hub_" in name]
    changes = {"hub__models": models, "i3d__streams": [], "idt__enabled": False} | changes
    head, classify = train.steps(fitting.settings_with(head__solver="parts", **changes))
    fitted = Result(head.fit(Training(training, [], {}, fitting.MemoryCheckpoint()), Machine()))
    compute = classify.load({"head": fitted}, Machine())
    return fitted, lambda new: np.stack(
        [compute(fitting.VIDEO, video.inputs)["probabilities"] for video in new]
    )


def accuracy(probabilities, examples):
    return np.mean(probabilities.argmax(1) == [int(example.label) for example in examples])


def test_each_part_gets_the_pooling_that_shows_its_half_of_the_label():
    parts = {"a": shifted(lambda label: label // 2, 2), "b": correlated, "c": noise}
    # With so few features, the default operator would flatten the correlation away.
    fitted, predict = fit(videos(80, 0, 4, **parts), pooling__operator="none")
    test = videos(80, 1, 4, **parts)
    assert fitted["poolings"][1] == "order2"
    assert fitted["weights"][:2].min() > 0.2 and fitted["weights"][2] < 0.1
    assert accuracy(predict(test), test) > 0.9
    adds = fitted["together"][1] - fitted["without"][:, 1]
    assert fitted["alone"][:, 1].max() < 0.7 and adds[:2].min() > 0.3 and abs(adds[2]) < 0.02


def test_useless_parts_cost_no_accuracy():
    good = {"a": shifted(int, 0.7)}
    useless = {"b": noise, "c": noise, "d": lambda rng, label: np.ones((WINDOWS, WIDTH))}
    training, test = (videos(150, seed, 3, **good, **useless) for seed in (0, 1))
    alone = [Example(e.label, None, {"hub_a": e.inputs["hub_a"]}) for e in training]
    scores = [accuracy(fit(t, head__poolings=["mean"])[1](test), test) for t in (alone, training)]
    assert 0.7 < scores[0] < 0.95 and scores[1] >= scores[0] - 0.01


@pytest.mark.parametrize("sample", [1500, 60])
def test_probabilities_are_calibrated_also_when_a_sample_chose(sample):
    training, test = (videos(count, count, 3, a=shifted(int, 0.6)) for count in (600, 900))
    fitted, predict = fit(training, head__poolings=["mean"], head__sample=sample)
    probabilities = predict(test)
    assert 0.7 < accuracy(probabilities, test) < 0.9
    assert probabilities.max(1).mean() == pytest.approx(accuracy(probabilities, test), abs=0.05)
    assert len(fitted["held_out_videos"]) == min(sample, 600)


def test_held_out_probabilities_expose_a_wrong_label():
    training = videos(40, 0, a=shifted(int, 2))
    training[6] = Example("1", None, training[6].inputs)
    fitted, _ = fit(training)
    labels = [int(training[place].label) for place in fitted["held_out_videos"]]
    assert fitted["held_out_probabilities"][range(40), labels].argmin() == 6


def test_the_trajectories_are_a_part_with_two_encodings():
    training = videos(40, 0, a=noise)
    rng = np.random.default_rng(0)
    for video in training:
        words = np.eye(4)[int(video.label)] + 0.1 * rng.random(4)
        video.inputs["encode"] = Result({"fisher": rng.normal(size=9), "words": words})
    fitted, predict = fit(training, idt__enabled=True)
    assert (fitted["parts"][1], fitted["poolings"][1]) == ("trajectories", "words")
    assert accuracy(predict(training), training) == 1


@pytest.mark.parametrize("telling", ["fisher", "unmirrored"])
def test_mirror_images_are_left_out_where_the_labels_are_directions(telling):
    training = videos(40, 0, a=noise)
    rng = np.random.default_rng(0)
    for video in training:
        encoded = {name: rng.normal(size=9) for name in ("fisher", "words", "unmirrored")}
        encoded[telling][int(video.label)] += 10
        video.inputs["encode"] = Result(encoded)
    fitted, predict = fit(training, idt__enabled=True, encode__mirror=True)
    assert (fitted["parts"][1], fitted["poolings"][1]) == ("trajectories", telling)
    assert accuracy(predict(training), training) == 1


def test_one_video_of_each_class_is_enough_to_fit():
    training = videos(2, 0, a=shifted(int, 3))
    assert accuracy(fit(training)[1](training), training) == 1


@pytest.mark.parametrize("pooling", ["mean", "order2"])
def test_features_of_another_length_fail_their_video(pooling):
    _, predict = fit(videos(6, 0, a=noise), head__poolings=[pooling])
    with pytest.raises(VideoError, match="has 3 features a window, and training had 6"):
        predict(videos(1, 0, a=lambda rng, label: np.ones((2, 3))))


def test_training_features_of_several_lengths_are_refused():
    training = [Example(str(n), None, {"imported": features(np.ones((2, n)))}) for n in (3, 4)]
    with pytest.raises(InputError, match=r"must all have one length, but have \[3, 4\]"):
        fit(training, source="features")


@pytest.mark.parametrize(
    ("task", "metric", "figure"),
    [
        ("multilabel", "mean_ap", "loss"),
        ("regress", "r2", "loss"),
        pytest.param("classify", "accuracy", "accuracy", marks=pytest.mark.slow),
    ],
)
def test_a_run_its_report_and_its_model_file_work_for_each_task(task, metric, figure, tmp_path):
    manifest = write_input(tmp_path, "regress" if task == "regress" else "multilabel", 60)
    if task == "classify":
        names, labels = zip(*csv.reader(manifest.read_text().splitlines()[2:]), strict=True)
        rows = [f"{name},{'eat' in label}" for name, label in zip(names, labels, strict=True)]
        manifest.write_text("\n".join(["video,label", "new.npy,", *rows]))
    folder, model = tmp_path / "run", tmp_path / "model.safetensors"
    flags = [f"--set=task={task}", "--set=head.solver=parts"]
    assert "Warning" not in hotpool("run", manifest, "--out", folder, *flags)
    assert metrics(folder)[metric] > 0.85
    assert f"{figure} alone" in (folder / "report.html").read_text()
    hotpool("export", folder, "--model", "--out", model)
    answers = [
        json.loads(invoke("predict", source, tmp_path / "new.npy", "--json").stdout)
        for source in (folder, model)
    ]
    assert answers[0] == answers[1]
    with (folder / "folds/split/predictions.csv").open() as file:
        [stored] = [row["prediction"] for row in csv.DictReader(file) if row["id"] == "new.npy"]
    if task == "regress":
        assert answers[0][0]["value"] == pytest.approx(float(stored))
    if task == "classify":
        assert answers[0][0]["label"] == stored
        assert "max pooling only" in hotpool("compare", folder, "--seeds=1")
        assert "0.npy" in hotpool("similar", folder, "new.npy", "--top=60")


@pytest.mark.parametrize(("width", "unit"), [(1, 1e-7), (16, 1e5)])
def test_a_number_that_lies_in_the_features_size_is_learned(width, unit, tmp_path):
    rng = np.random.default_rng(0)
    lines = ["path,label"]
    for number, speed in enumerate(rng.uniform(1, 10, 40)):
        np.save(tmp_path / f"{number}.npy", unit * speed * rng.normal(1, 0.3, (20, width)))
        lines.append(f"{number}.npy,{speed:.2f}")
    (tmp_path / "speeds.csv").write_text("\n".join(lines))
    hotpool("run", tmp_path / "speeds.csv", "--out", tmp_path / "run", "--set", "task=regress")
    assert metrics(tmp_path / "run")["r2"] > 0.9


@pytest.mark.parametrize(
    ("pooling", "pooled"),
    [
        ("mean", lambda rows: normalize([normalize(rows).mean(0)])[0]),
        ("max", lambda rows: normalize([normalize(rows).max(0)])[0]),
        ("raw_mean", lambda rows: rows.mean(0)),
    ],
)
def test_one_part_is_scikit_learns_ridge_on_its_standardised_vectors(pooling, pooled):
    training = videos(20, 0, 4, a=lambda rng, label: noise(rng, label)[label:] + label)
    fitted, _ = fit(training, task="regress", head__poolings=[pooling])
    vectors = np.stack([pooled(video.inputs["hub_a"]["pooled"]) for video in training])
    standard = (vectors - vectors.mean(0)) / vectors.var(0).sum() ** 0.5
    read = parts_reader(fitting.settings_with(), fitted)
    np.testing.assert_allclose([read(video.inputs) for video in training], standard, atol=1e-5)
    expected = Ridge(fitted["penalty"].item()).fit(standard, np.arange(20) % 4).coef_
    # Calibration scales the weights.
    np.testing.assert_allclose(*normalize([fitted["output.weight"][0], expected]), atol=1e-5)


def test_the_final_fit_is_calibrated_as_the_held_out_ones_are():
    training = videos(90, 0, 3, a=shifted(int, 0.6))
    training = [Example("x" if e.label == "0" else "y", None, e.inputs) for e in training]
    _, predict = fit(training, task="multilabel", head__poolings=["mean"])
    np.testing.assert_allclose(predict(training).mean(0), [1 / 3, 2 / 3], atol=0.04)


def test_the_whole_clip_is_one_more_pooling_of_i3d():
    training = fitting.examples((8, 8), informative={"whole_clip"})
    fitted, _ = fit(training, hub__models=[], i3d__streams=["rgb"], i3d__whole_clip=True)
    assert fitted["poolings"].tolist() == ["whole_clip"]


def test_videos_outside_the_sample_are_learned_from_too():
    training, changes = videos(30, 0, a=shifted(int)), {"head__poolings": ["mean"]}
    before, _ = fit(training, head__sample=20, **changes)
    left_out = min(set(range(30)) - set(before["held_out_videos"]))
    training[left_out].inputs["hub_a"] = features(np.ones((1, WIDTH)))
    after, _ = fit(training, head__sample=20, **changes)
    assert np.array_equal(before["scales"], after["scales"])
    assert not np.allclose(before["output.weight"], after["output.weight"])


def test_a_sample_keeps_several_videos_of_a_rare_class():
    labels = [0] * 200 + [1] * 200 + [2] * 4
    places = parts._sample(labels, 50)
    assert len(set(places)) == 50
    assert np.bincount(np.array(labels)[places]).tolist() == [23, 23, 4]
    assert parts._sample(labels, 404) == list(range(404))
    long_tailed = [0] * 5000 + list(range(1, 300)) * 5
    assert sum(place < 5000 for place in parts._sample(long_tailed, 1500)) > 750
