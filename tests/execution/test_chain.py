from concurrent.futures import ThreadPoolExecutor

import torch

from hotpool.datasets.catalog import Video
from hotpool.execution.chain import Chain
from hotpool.settings import Settings
from hotpool.steps.base import Cost, VideoStep


class Ones(VideoStep):
    name, stage = "ones", "i3d"

    def identity(self):
        return {}

    def cost(self, video, device):
        return Cost(0, 0)

    def uses_gpu(self):
        return True

    def load(self, fits, machine):
        def on_device():
            return {"ones": (torch.ones(2, device=machine.device) + 0).cpu().numpy()}

        return lambda video, inputs: ThreadPoolExecutor(1).submit(on_device).result()


def test_every_thread_uses_the_card_that_the_caller_chose(pretend_cuda):
    pretend_cuda.count = 2
    with torch.cuda.device(1):
        chain = Chain([Ones(Settings())], {}, "cuda")
        with chain.of_video(Video("a", "a.mp4")) as results:
            assert results["ones"]["ones"].tolist() == [1, 1]
    assert pretend_cuda.used == {1}


def test_a_warning_comes_before_the_next_step_begins():
    heard = []

    class Doubtful(Ones):
        def uses_gpu(self):
            return False

        def warnings(self, video, result):
            return [f"doubt of {self.name}"]

    class Later(Doubtful):
        name = "later"

        def inputs(self):
            return ("ones",)

        def load(self, fits, machine):
            heard.append("later begins")
            return super().load(fits, machine)

    chain = Chain([Doubtful(Settings()), Later(Settings())], {}, "cpu")
    with chain.of_video(Video("a", "a.mp4"), warn=heard.append):
        assert heard == ["doubt of ones", "later begins", "doubt of later"]
