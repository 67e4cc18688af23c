import psutil
import pytest

from hotpool import memory

MB = 1 << 20


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        # Slurm limits the job, and a task runs two levels below it.
        (
            "0::/slurm/job_7/step_0/task_0",
            {"slurm/job_7/memory.max": 64 * MB, "slurm/job_7/step_0/task_0/memory.max": "max"},
            64 * MB,
        ),
        (
            "5:cpu,cpuacct:/other\n4:memory:/slurm/job_7",
            {
                "memory/slurm/job_7/memory.limit_in_bytes": 48 * MB,
                "memory/other/memory.limit_in_bytes": MB,
            },
            48 * MB,
        ),
        # A container has its own group at the top, whatever the path says.
        ("4:memory:/docker/abc", {"memory/memory.limit_in_bytes": 32 * MB}, 32 * MB),
        ("4:memory:/", {"memory/memory.limit_in_bytes": 2**63 - 4096}, None),
        (None, {}, None),
    ],
)
def test_the_tightest_limit_counts(tmp_path, monkeypatch, membership, files, expected):
    monkeypatch.setattr(memory, "CONTROL_GROUPS", tmp_path)
    monkeypatch.setattr(memory, "MEMBERSHIPS", tmp_path / "own")
    for name, content in (files | ({"own": membership} if membership else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    assert memory.allowed_bytes() == (expected or psutil.virtual_memory().total)
