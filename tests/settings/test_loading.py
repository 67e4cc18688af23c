from operator import attrgetter
from pathlib import Path

import pytest

from hotpool.cli.options import typed_settings
from hotpool.compare.grids import read_grid
from hotpool.errors import InputError
from hotpool.runs.request import Request
from hotpool.runs.resolving import resolve_settings
from hotpool.settings import loading
from hotpool.steps.graph import all_steps

CLEAN = "pooling:\n  order: 3\n  operator: none\ni3d:\n  streams: [rgb, flow]\n"


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "my.yaml").write_bytes(text.encode(encoding))
    return loading.validate(loading.from_file(tmp_path / "my.yaml"))


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.upper(),
        "# Mine\n\n---\npooling.order: '3'\npooling.operator: None\ni3d.streams: rgb, flow\nidt:\n",
        '{"pooling": {"order": 3, "operator": "none"}, "i3d.streams": ["rgb", "flow"]}',
    ],
)
def test_a_file_as_people_type_it_equals_the_clean_one(tmp_path, text):
    assert read(tmp_path, text) == read(tmp_path, CLEAN)
    assert read(tmp_path, text).pooling.order == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: 1\npooling:\n  ordr: 3\n", r"line 3: .*did you mean pooling\.order\?"),
        ("order: 3\n", r"line 1: .*did you mean pooling\.order\?"),
        ("pooling:\n  order: 7\n", r"line 2: pooling\.order is 7: .*2, 3 or 4"),
        ("seed: 1\nseed: 2\n", "line 2: seed is already set at .*line 1"),
        ("pooling: 3\n", "line 1: pooling is a group"),
        ("pooling:\n\torder: 3\n", "line 2: not valid YAML"),
        ("just a title\n", "line 1: expected `key: value`"),
        ("video: {short_side: 100, crop: 224}\n", "crop"),
    ],
)
def test_a_mistake_is_named_with_its_line(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("refused", "message", "taken"),
    [
        ("pooling.order=4 pooling.size=65", "at most 64", "pooling.order=4 pooling.size=64"),
        ("pooling.size=2049", "at most 2048", "pooling.method=mean pooling.size=2049"),
        ("pooling.operator=grassmann pooling.order=3", "order 2", "pooling.operator=grassmann"),
        ("pooling.strength=0.5", "at least 1", "pooling.operator=hdp pooling.strength=0.5"),
        ("video.crop=257", "cannot exceed", "video.crop=256"),
        ("video.crops=3 video.region=full", "need region", "video.crop=257 video.region=full"),
        ("video.region=0.5,0,0.5,1", "as fractions", "video.crops=3"),
        ("video.region=0,0,0.5", "as fractions", "video.region=0,0,0.5,1"),
        ("video.region=0,0,1,240", "as fractions", "video.region=0,0,1,1"),
        ("windows.lengths=16,100001", "too many", "windows.lengths=16,100000"),
        ("pooling.size", "expected KEY=VALUE", "pooling.size="),
    ],
)
def test_a_value_is_refused_only_beyond_its_limit(refused, message, taken):
    loading.validate(loading.from_flags(taken.split()))
    with pytest.raises(InputError, match=message):
        loading.validate(loading.from_flags(refused.split()))


def test_a_file_may_be_empty_or_merge_keys(tmp_path):
    assert read(tmp_path, "# Nothing yet") == loading.validate({})
    merged = read(tmp_path, "adapt: &both {epochs: 3}\nhead: {<<: *both}\nhead.epochs: 3")
    assert (merged.adapt.epochs, merged.head.epochs) == (3, 3)


def test_a_preset_builds_on_its_parent_and_a_size_defaults_by_order():
    sizes = {
        name: loading.validate(loading.from_preset(name)).pooling.joined_size
        for name in ("hmdb51", "hmdb51-order3", "yup-order3")
    }
    assert sizes == {"hmdb51": 400, "hmdb51-order3": 80, "yup-order3": 60}
    assert loading.validate(loading.from_preset("yup-order3")).head.descriptor_weight == 10


@pytest.mark.parametrize(
    ("typed", "earlier", "expected"),
    [
        ("auto", {"models": []}, "model"),
        ("auto", {"models": ["a/b"]}, "bilinear"),
        ("bilinear", None, "bilinear"),
        ("model", {"models": ["a/b"]}, "model"),
    ],
)
def test_a_run_folder_keeps_its_filter_unless_one_is_named(typed, earlier, expected):
    hub = loading.validate(loading.from_flags(["hub.models=a/b", f"hub.resample={typed}"])).hub
    assert hub.resolved_resample(earlier) == expected


def test_a_models_folder_is_made_absolute_and_its_name_is_not(tmp_path, monkeypatch):
    (tmp_path / "mine").mkdir()
    monkeypatch.chdir(tmp_path)
    models = loading.validate(loading.from_flags(["hub.models=mine,a/b"])).hub.models
    assert models == (str(tmp_path.resolve() / "mine"), "a/b")


def test_another_encoding_is_named(tmp_path):
    with pytest.raises(InputError, match=r"my\.yaml: not UTF-8"):
        read(tmp_path, CLEAN, "utf-16")


def test_flags_override_the_preset():
    typed = loading.from_flags(["i3d.streams=[rgb,flow]", "i3d.precision=float32", "preset=Laptop"])
    settings, preset, _ = resolve_settings(typed)
    assert (settings.i3d.streams, settings.i3d.mode, preset) == (
        ("rgb", "flow"),
        "shared",
        "laptop",
    )


def test_the_command_line_overrides_a_file_and_names_a_set_that_it_overrides(tmp_path, capsys):
    (file := tmp_path / "my.yaml").write_text("{seed: 1, task: regress, preset: gpu, out: a}")
    typed = typed_settings("yup", file, ["seed=2", "preset=mpii", "out=b"], out=Path("b"))
    values = {key: str(value) for key, (value, _) in typed.items()}
    assert values == {"seed": "2", "task": "regress", "preset": "yup", "out": "b"}
    [warning] = capsys.readouterr().err.splitlines()
    assert "--set preset=mpii has no effect" in warning


def test_auto_precision_follows_the_compute_nodes_and_is_then_remembered():
    typed = loading.from_flags(["cluster.gpu_partition=gpu"])
    settings, preset, precision = resolve_settings(typed, on_cluster=True)
    assert (settings.device, preset, precision) == ("cuda", "gpu", "float16")
    later = resolve_settings({}, preset=preset, precision=precision)[0]
    assert later.i3d == settings.i3d


@pytest.mark.parametrize(
    ("device", "remembered", "expected"),
    [
        ("cpu", None, "accurate"),
        ("cuda", None, "accurate-gpu"),
        ("cuda", "laptop", "accurate-gpu"),
        ("cuda", "accurate", "accurate"),
        ("cpu", "accurate-gpu", "accurate-gpu"),
    ],
)
def test_accurate_follows_the_device_until_a_run_folder_has_chosen(device, remembered, expected):
    typed = loading.from_flags(["preset=accurate", f"device={device}"])
    settings, preset, _ = resolve_settings(typed, on_cluster=True, preset=remembered)
    assert preset == expected
    assert any("fpc64" in model for model in settings.hub.models) == (expected != "accurate")


@pytest.mark.parametrize("preset", loading.preset_names())
def test_every_preset_gives_steps_whose_inputs_come_first(preset):
    typed = loading.from_flags([f"preset={preset}", "source=videos", "boxes.enabled=false"])
    seen = []
    for name, step in all_steps(resolve_settings(typed, on_cluster=True)[0]).items():
        assert set(step.inputs()) <= set(seen)
        seen.append(name)
    assert "i3d_rgb" in seen


@pytest.mark.parametrize(
    ("key", "text", "expected"),
    [
        ("cluster.account", "0123", "0123"),
        ("cluster.account", "12:30", "12:30"),
        ("cluster.account", "1.10", "1.10"),
        ("cluster.gpu_partition", "2080", "2080"),
        ("reading.sheet", "2024_03", "2024_03"),
        ("hub.models", "[0.10, 007]", ("0.10", "007")),
        ("cluster.partition", "2024-13-45", "2024-13-45"),
        ("windows.lengths", "016", (16,)),
        ("timeline.thresholds", "0.5", (0.5,)),
        ("video.region", "0,0,0.5,1", (0, 0, 0.5, 1)),
    ],
)
def test_a_value_means_what_it_looks_like(tmp_path, key, text, expected):
    flagged = loading.validate(loading.from_flags([f"{key}={text}"]))
    assert attrgetter(key)(flagged) == expected
    assert read(tmp_path, f"{key}: {text}") == flagged


def test_a_name_that_yaml_takes_for_false_is_refused_with_the_remedy(tmp_path):
    with pytest.raises(InputError, match=r"line 1: reading.sheet is False.* unless in quotes"):
        read(tmp_path, "reading.sheet: No")
    assert read(tmp_path, 'reading.sheet: "No"').reading.sheet == "No"


@pytest.mark.parametrize("name", ["2024.10", "2024_03", "0x1"])
def test_a_folder_keeps_a_name_that_looks_like_a_number(tmp_path, name):
    (file := tmp_path / "run.yaml").write_text(f"Out: {name}")
    assert Request(loading.from_file(file)).path("out").name == name


@pytest.mark.parametrize("text", ["cache: no", "input: [day1, day2]"])
def test_what_is_no_path_names_no_folder(tmp_path, text):
    (file := tmp_path / "run.yaml").write_text(text)
    with pytest.raises(InputError, match=r"run.yaml, line 1: .* must be one path"):
        Request(loading.from_file(file)).path(text.partition(":")[0])


def test_a_name_stays_as_typed_in_a_flags_mapping_and_in_a_grid(tmp_path):
    assert loading.from_flags(["cluster={account: 1.10}"])["cluster.account"].value == "1.10"
    (file := tmp_path / "grid.yaml").write_text("- {name: 0.10, settings: {hub.models: [1.10]}}")
    [row] = read_grid(str(file))[1]
    assert (row.name, row.settings) == ("0.10", {"hub.models": ["1.10"]})
