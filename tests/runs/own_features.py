"""A run that takes a second: a few arrays, and no network."""

import numpy as np

from hotpool.runs.request import Request, prepare
from hotpool.settings import loading
from tests.running import hotpool

QUICK = ("--set=pooling.size=8", "--set=adapt.epochs=1", "--set=head.epochs=2")


def write_features(folder, count=4, first=0):
    for axis, label in enumerate("ab"):
        (folder / label).mkdir(parents=True, exist_ok=True)
        for number in range(first, first + count):
            features = np.random.default_rng([axis, number]).normal(size=(40, 16))
            features[:, axis] += 5
            np.save(folder / label / f"{number}.npy", features.astype(np.float32))
    return folder


def planned(folder, **settings):
    """The `run` in `folder` of the `videos` there, with nothing computed or saved."""
    typed = {"input": folder / "videos", "out": folder / "run"} | settings
    return prepare(Request(loading.from_mapping(typed, "the test")))[0]


def run(source, out, *more, **options):
    return hotpool("run", source, "--out", out, *QUICK, *more, **options)
