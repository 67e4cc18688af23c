"""Small made-up features, and the steps from `adapt` to `classify` run on them in memory."""

import numpy as np

from hotpool.datasets.catalog import Video
from hotpool.settings import Settings
from hotpool.steps import adapt, describe, train
from hotpool.steps.base import Example, FitStep, Machine, Training
from hotpool.store.result import Result
from hotpool.video.windows import plan_windows

CLASSES = ("007", "NA", "walk")
VIDEO = Video("clip", "/clip.avi")


class MemoryCheckpoint:
    def __init__(self, state=None):
        self.state = state
        self.saved = []

    def load(self):
        return self.state

    def save(self, state):
        self.saved.append({name: array.copy() for name, array in state.items()})


def settings_with(**changes):
    """Quick settings. `pooling__order=3` sets `pooling.order`."""
    values = {
        "source": "videos",
        "i3d": {"streams": ["rgb"], "precision": "float32"},
        "adapt": {"epochs": 4, "learning_rate": 0.01},
        "head": {"epochs": 12, "learning_rate": 0.02, "hidden": 16},
        "pooling": {"size": 16},
    }
    for key, value in changes.items():
        section, _, name = key.rpartition("__")
        (values.setdefault(section, {}) if section else values)[name] = value
    return Settings.model_validate(values)


def examples(counts=(4, 4, 4), seed=0, informative=None, noise=0.3, frames=(9, 200), rates=(1, 2)):
    """Videos with `counts` of each class. Only the `informative` arrays tell the class."""
    rng = np.random.default_rng(seed)

    def features(name, label, *shape):
        centre = np.random.default_rng([label, shape[-1]]).normal(size=shape[-1])
        signal = informative is None or name in informative
        return (signal * centre + noise * rng.normal(size=shape)).astype(np.float32)

    def example(label):
        count = int(rng.integers(*frames))
        windows = plan_windows(count, (48, 64), rates)
        steps = np.array([(f, 8, r) for r in rates for f in range(0, max(count, 48), 8 * r)])
        network = {
            "windows": windows,
            "logits": features("logits", label, len(windows), 20),
            "pooled": features("pooled", label, len(windows), 24),
            "steps": features("steps", label, len(steps), 24).astype(np.float16),
            "step_windows": steps,
            "whole_clip": features("whole_clip", label, 24),
        }
        plain = {"windows": windows, "pooled": features("pooled", label, len(windows), 10)}
        encoded = {"fisher": features("fisher", label, 30), "words": features("words", label, 8)}
        inputs = {"i3d_rgb": network, "i3d_flow": network, "encode": encoded, "imported": plain}
        inputs["hub_tiny"] = plain
        return Example(CLASSES[label], None, {k: Result(v) for k, v in inputs.items()})

    return [example(label) for label, count in enumerate(counts) for _ in range(count)]


def run(settings, training, others=(), validation=(), checkpoints=None, device="cpu"):
    """Returns the fits, and adds each step's result to the videos' inputs.

    A step sees only the inputs that it declares.
    """
    fits, machine = {}, Machine(device)
    for step in (s for module in (adapt, describe, train) for s in module.steps(settings)):

        def declared(results, step=step):
            return {name: results[name] for name in step.inputs() if name in results}

        if isinstance(step, FitStep):
            seen = [
                [Example(e.label, e.group, declared(e.inputs)) for e in part]
                for part in (training, validation)
            ]
            checkpoint = (checkpoints or {}).get(step.name, MemoryCheckpoint())
            fits[step.name] = Result(step.fit(Training(*seen, declared(fits), checkpoint), machine))
        else:
            compute = step.load(declared(fits), machine)
            for video in (*training, *validation, *others):
                video.inputs[step.name] = Result(compute(VIDEO, declared(video.inputs)))
    return fits


def probabilities(videos):
    return np.stack([video.inputs["classify"]["probabilities"] for video in videos])


def accuracy(videos):
    predicted = np.array(CLASSES)[probabilities(videos).argmax(1)]
    return np.mean(predicted == [video.label for video in videos])
