import pytest

from hotpool.settings import Settings
from hotpool.steps.base import Machine
from hotpool.steps.feeding import VIDEO_MB
from hotpool.steps.flow import Flow
from hotpool.steps.hub import Hub
from hotpool.steps.i3d import I3D


@pytest.mark.parametrize(
    "make",
    [Flow, lambda settings: I3D(settings, "rgb"), lambda settings: Hub(settings, "no/model")],
    ids=["flow", "I3D", "hub"],
)
def test_a_gpus_job_asks_for_memory_for_each_video_that_it_reads(make):
    def asked(device, threads):
        return make(Settings(device=device, cluster={"threads": threads})).memory_mb()

    few, many = (make(Settings()).videos_at_once(Machine("cuda", n)) for n in (2, 16))
    assert asked("cpu", 16) == asked("cpu", 2) < asked("cuda", 2)
    assert asked("cuda", 16) - asked("cuda", 2) == (many - few) * VIDEO_MB > 0


def test_flow_that_stays_on_the_cores_asks_for_no_more():
    dis = (Flow(Settings(device=device, flow={"method": "dis"})) for device in ("cpu", "cuda"))
    assert len({step.memory_mb() for step in dis}) == 1
