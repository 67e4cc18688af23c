"""Plain Snakemake in the checkout, and Snakemake's arguments to `hotpool run`."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from hotpool.runs import locks
from hotpool.runs.run import Run
from tests.processes import assert_same_features
from tests.running import cached, metrics, write_tiny_config
from tests.running import hotpool_process as hotpool
from tests.runs.own_features import QUICK, write_features

pytestmark = pytest.mark.slow

CHECKOUT = Path(__file__).resolve().parents[2]


def snakemake(config, *arguments, status=0):
    files = config if isinstance(config, list) else [config]
    done = subprocess.run(
        [sys.executable, "-m", "snakemake", *arguments, "--configfile", *files],
        cwd=CHECKOUT,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=900,
    )
    assert done.returncode == status, done.stdout
    return done.stdout


def stages(results):
    return {stage for stage, _, _ in results}


@pytest.fixture
def clips(finished_run, seeded, tmp_path):
    return shutil.copytree(finished_run.parent / "clips", tmp_path / "clips")


@pytest.fixture
def config(clips, tmp_path):
    """Its paths are relative to the checkout, and its run folder is tmp_path/run."""
    paths = {"input": clips, "out": tmp_path / "run"}
    relative = {key: os.path.relpath(path, CHECKOUT) for key, path in paths.items()}
    return write_tiny_config(tmp_path / "plain.yaml", **relative)


def test_it_gives_the_results_of_hotpool_run_and_then_computes_nothing(
    config, finished_run, seeded, tmp_path, monkeypatch
):
    out = tmp_path / "run"
    monkeypatch.setenv("HOTPOOL_WEIGHTS", os.path.relpath(seeded, CHECKOUT))
    snakemake(config, "decode")
    assert stages(cached(out)) == {"decode"}
    snakemake(config, "--until", "boxes")
    assert stages(cached(out)) == {"decode", "boxes"}

    assert "Accuracy" in snakemake(config)
    assert_same_features(out, finished_run)
    assert metrics(out)["accuracy"] == metrics(finished_run)["accuracy"]

    before = cached(out)
    assert "nothing to compute" in snakemake(out / "config.yaml")
    assert cached(out) == before


@pytest.mark.parametrize("flag", ["-n", "--touch"])
def test_a_dry_run_estimates_and_writes_nothing(config, tmp_path, flag):
    assert "estimated time" in snakemake(config, flag)
    assert not (tmp_path / "run").exists()


def test_a_graph_has_the_plans_jobs_and_standard_output_to_itself(tmp_path):
    paths = f"input={write_features(tmp_path / 'features')}", f"out={tmp_path / 'run'}"
    command = [sys.executable, "-m", "snakemake", "--rulegraph", "--config", *paths]
    graph = subprocess.check_output(command, cwd=CHECKOUT, text=True, timeout=900)
    assert graph.startswith("digraph") and "train_shard" in graph
    assert not (tmp_path / "run").exists()


def test_a_report_is_written_where_it_was_asked_for_or_warned_of(config, tmp_path):
    assert "Give --report an absolute path" in snakemake(config, "--report", "jobs.html")
    assert "absolute path" not in snakemake(config, "--report", tmp_path / "jobs.html")
    assert (tmp_path / "jobs.html").is_file()


def test_a_forced_stage_is_redone_alone(run_copy, clips, config, tmp_path):
    shutil.move(run_copy, tmp_path / "run")
    before = cached(tmp_path / "run")
    snakemake(config, "--forcerun", "idt", "--until", "idt")
    new = cached(tmp_path / "run") - before
    assert stages(new) == {"idt"} and len(new) == 12


def test_a_misspelt_key_gets_the_nearest(config):
    config.write_text(config.read_text().replace("pooling:", "poolin:"))
    output = snakemake(config, status=2)
    assert "plain.yaml" in output and "pooling" in output and "Traceback" not in output


def test_a_name_that_snakemake_takes_for_a_number_is_warned_of(config):
    config.write_text(config.read_text() + "cluster.account: 0123\n")
    assert "reads cluster.account as the number 83." in snakemake(config, "-n")


def test_a_folder_in_use_is_refused(config, tmp_path):
    with locks.owning(tmp_path / "run"):
        assert "another run is already using this folder" in snakemake(config, status=2)


def test_a_failed_video_is_named_and_gives_status_3(config, clips):
    (clips / "sway" / "empty.mp4").touch()
    assert "1 of 13 videos failed:\n  sway/empty.mp4" in snakemake(config, "decode", status=3)


def test_too_many_failed_videos_stop_the_run_without_a_retry(config, clips, tmp_path):
    for number, clip in enumerate(clips.glob("*/*.mp4")):
        clip.write_text(f"<html>{number}</html>")
    output = snakemake(config, status=2)
    assert "No video is left" in output and output.count("localrule decode:") == 1


def test_arguments_after_two_dashes_shape_the_plan_in_an_awkward_folder(clips, tmp_path):
    out = tmp_path / """a 'b' "c" {d} {1} $HOME `e` %"""
    command = ["run", clips, "--out", out, "--config", write_tiny_config(tmp_path / "tiny.yaml")]
    assert "This was a dry run" in hotpool(*command, "--", "-n")
    assert not out.exists()

    output = hotpool(*command, "--", "decode", "--cores", "1", "--printshellcmds")
    assert "localrule decode_shard:" in output and "Provided cores: 1" in output
    assert stages(cached(out)) == {"decode"}


def test_an_unknown_snakemake_argument_is_named_in_a_line(tmp_path):
    output = hotpool("run", tmp_path, "--out", tmp_path / "run", "--", "--nonsense", status=2)
    assert output == "Error: Snakemake's arguments: unrecognized arguments: --nonsense\n"


def test_a_crashing_job_is_explained_once_with_its_log(clips, tmp_path):
    out = tmp_path / "run"
    (out / "cache").mkdir(parents=True)
    # A file where the job needs a folder.
    (out / "cache" / "decode").touch()
    output = hotpool("run", clips, "--out", out, "--until", "decode", status=1)
    assert output.count("decode: a job failed: NotADirectoryError") == 1
    assert str(out / "logs" / "decode" / "0.log") in output
    assert "Traceback" not in output


def test_a_configuration_of_the_users_own_in_the_run_folder_is_kept(run_copy):
    own = run_copy / "config.yaml"
    own.write_text(text := f"# Mine\n{(run_copy.parent / 'tiny.yaml').read_text()}")
    hotpool("run", run_copy.parent / "clips", "--out", run_copy, "--config", own)
    assert own.read_text() == text


def test_a_copied_runs_configuration_does_not_rewrite_the_original(run_copy):
    output = snakemake(run_copy / "config.yaml", "--cores", "1", status=2)
    assert f"Set `out` to {run_copy}" in output


def test_a_moved_runs_configuration_says_that_it_begins_another(tmp_path):
    hotpool("run", write_features(tmp_path / "videos"), "--out", tmp_path / "run", *QUICK)
    moved = (tmp_path / "run").rename(tmp_path / "moved")
    assert f"set `out` to {moved}" in snakemake(moved / "config.yaml", "--cores", "1", "-n")


def test_a_user_with_no_account_can_run(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import pwd\npwd.getpwuid = {}.__getitem__\n")
    env = {k: v for k, v in os.environ.items() if k not in ("USER", "LOGNAME", "LNAME", "USERNAME")}
    env |= {"PYTHONPATH": str(tmp_path), "HOME": str(tmp_path)}
    command = "run", write_features(tmp_path / "videos"), "--out", tmp_path / "run", *QUICK
    assert "Accuracy" in hotpool(*command, env=env)


def test_an_error_before_the_first_job_is_shown(clips, tmp_path):
    command = "run", clips, "--out", tmp_path / "run", "--until", "decode"
    assert "No rule to produce lost.done" in hotpool(*command, "--", "lost.done", status=1)


def test_snakemakes_config_changes_a_setting_of_a_runs_own_configuration(clips, tmp_path):
    out, flags = tmp_path / "run", ("--until", "decode", "--set", "pooling.size=32")
    hotpool("run", clips, "--out", out, *flags)
    snakemake(out / "config.yaml", "decode", "--config", "pooling={size: 64}")
    assert Run.load(out).settings.pooling.size == 64
    nulls = "pooling={size: null}", "cluster={gpu_partition: ~}"
    snakemake(out / "config.yaml", "decode", "--config", *nulls)
    settings = Run.load(out).settings
    assert (settings.pooling.size, settings.cluster.gpu_partition) == (None, None)


def test_arguments_that_ask_for_part_of_the_plan_succeed_and_name_the_rest(config, clips, tmp_path):
    said = snakemake(config, "--until", "decode_shard")
    assert "leave these unfinished: decode." in said
    flags = "--out", tmp_path / "run", "--config", write_tiny_config(tmp_path / "tiny.yaml")
    said = hotpool("run", clips, *flags, "--", "--omit-from", "train")
    assert "leave these unfinished: train, report." in said
    assert "describe" in stages(cached(tmp_path / "run"))
    assert not (tmp_path / "run/metrics.json").exists()


def test_arguments_that_leave_no_job_succeed_and_a_comparison_then_makes_no_table(tmp_path):
    out = tmp_path / "run"
    command = "run", write_features(tmp_path / "features"), "--out", out, *QUICK
    assert "leave these unfinished: i3d, " in hotpool(*command, "--", "--omit-from", "i3d_shard")
    hotpool(*command)
    said = hotpool("compare", out, "--seeds", 1, "--", "--omit-from", "train_shard", status=1)
    assert "leave these unfinished: train" in said and "not fitted" not in said


def test_a_later_file_wins_whether_its_keys_are_dotted_or_nested(tmp_path):
    first, second, over = tmp_path / "first", tmp_path / "second", tmp_path / "over.yaml"
    for out in (first, second):
        hotpool("run", write_features(tmp_path / "features"), "--out", out, *QUICK, "--until=i3d")
        # As in format version 1, whose runs have no identifier to tell them apart.
        state = json.loads((out / "run.json").read_text()) | {"identifier": ""}
        (out / "run.json").write_text(json.dumps(state))
    over.write_text(f"pooling.size: 4\nout: {second}\n")
    snakemake([first / "config.yaml", over], "--until", "i3d", "--config", "head={epochs: 7}")
    settings = Run.load(second).settings
    assert (settings.pooling.size, settings.head.epochs) == (4, 7)
