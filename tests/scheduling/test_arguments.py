"""What Snakemake's arguments to `hotpool run` make of the request."""

import pytest

from hotpool.errors import InputError
from hotpool.runs.request import Request
from hotpool.scheduling.arguments import with_snakemake


def given(*extra):
    return with_snakemake(Request({}), extra=extra)


@pytest.mark.parametrize(
    "flag", ["--dag", "--filegraph", "--unlock", "--report=a.html", "-edryrun", "-etouch"]
)
def test_a_flag_that_runs_no_job_leaves_the_run_as_it_is(flag):
    assert given("--forceall", flag).dry_run and not given("--forceall").dry_run


@pytest.mark.parametrize(
    ("extra", "warning"),
    [
        (["--config", "seed=1"], "--config and --configfile are ignored"),
        (["--set-resources", "i3d:mem_mb=9"], "resources for i3d have no effect"),
        (["--set-resources", "i3d_shard:mem_mb=9"], ""),
        (["--omit-from", "i3d"], "Omit i3d_shard instead"),
        (["--omit-from", "i3d_shard"], ""),
        (["--list-rules"], "--list-rules works only with plain snakemake"),
        (["--report=a.html"], "--report works only with plain snakemake"),
        (["--dry-run"], ""),
        (["--report-after-run", "--report=a.html"], "Give --report an absolute path"),
        (["--report-after-run", "--report=/reports/a.html"], ""),
    ],
)
def test_arguments_that_change_nothing_are_warned_of(capsys, extra, warning):
    given(*extra)
    said = capsys.readouterr().err
    assert warning in said and bool(said) == bool(warning)


def test_a_second_input_is_not_taken_for_a_target():
    with pytest.raises(InputError, match="clips/sway: is no stage, and a run takes only one input"):
        given("clips/sway")


def test_jobs_are_not_submitted_with_nothing_to_wait_for_them():
    with pytest.raises(InputError, match="--immediate-submit is not supported"):
        given("--immediate-submit", "--notemp")


def test_a_profile_from_the_environment_plans_for_its_cluster(tmp_path, monkeypatch):
    pytest.importorskip("snakemake_executor_plugin_slurm")
    assert not given().on_cluster
    (tmp_path / "config.yaml").write_text("executor: slurm\njobs: 5\n")
    monkeypatch.setenv("SNAKEMAKE_PROFILE", str(tmp_path))
    assert given().on_cluster


def test_jobs_bound_the_cores_unless_they_are_a_clusters():
    pytest.importorskip("snakemake_executor_plugin_slurm")
    for jobs, cores in ("2", 2), ("unlimited", 4), ("-1", 4):
        assert given("--cores=4", f"--jobs={jobs}").cores == cores
    assert given("--cores=4", "-j2", "--executor=slurm").cores == 4


@pytest.mark.parametrize("extra", [["--forcerun", "i3d.done"], ["i3d.done", "--force"]])
def test_forcing_a_receipt_forces_its_stage(extra):
    assert given(*extra).force == ("i3d",)


@pytest.mark.parametrize("name", ["features/i3d_rgb.h5", "i3d/2.done"])
def test_forcing_a_file_or_one_shard_is_refused(name):
    with pytest.raises(InputError, match=f"{name}: is no stage"):
        given("--forcerun", name)
