"""Fit a fold's dictionary on trajectories drawn evenly from its training videos."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hotpool.settings import Settings
from hotpool.steps import idt
from hotpool.steps.base import Cost, Example, FitStep, Machine, Step, Training, Workload
from hotpool.steps.parts import chooses_parts
from hotpool.store.result import Arrays, Result
from hotpool.trajectories.dictionary import even_shares, fit_dictionary
from hotpool.trajectories.layout import DESCRIPTOR_SIZE, REDUCED_SIZE

READ_ROWS = 512
# With fewer trajectories for each, the Gaussians describe the sample itself. Fisher vectors then
# differ between training and new videos, and can score below chance.
LEAST_EACH = 30


class FitDictionary(FitStep):
    name = stage = section = "dictionary"
    supervised = False

    def inputs(self) -> tuple[str, ...]:
        return ("idt",)

    def identity(self) -> dict[str, Any]:
        return super().identity() | {"seed": self.settings.seed}

    def memory_mb(self) -> int:
        dictionary = self.settings.dictionary
        # Copies of the sample, and scikit-learn's arrays of one value a point and Gaussian.
        return 1000 + dictionary.sample * (4000 + 32 * dictionary.components) // 2**20

    def cost(self, video: Workload, device: str) -> Cost:
        fitted = self.settings.dictionary
        drawn = min(fitted.sample / video.videos, idt.Idt(self.settings).trajectories(video))
        seconds = 0.002 + drawn * (2.5e-5 + 7.5e-8 * fitted.words + 1e-6 * fitted.components)
        values = REDUCED_SIZE * (DESCRIPTOR_SIZE + fitted.words + 2 * fitted.components)
        return Cost(seconds, 4 * values / video.videos)

    def fixed_seconds(self) -> float:
        # Importing scikit-learn.
        return 1.0

    def fit(self, training: Training, machine: Machine) -> Arrays:
        dictionary = self.settings.dictionary
        random = np.random.default_rng(self.settings.seed)
        sample = draw_sample(training.train, dictionary.sample, random)
        seed = int(random.integers(2**32))
        fitted = fit_dictionary(sample, dictionary.words, dictionary.components, seed)
        return fitted._asdict() | {"sampled": np.array(len(sample))}

    def fit_warnings(self, fit: Result) -> list[str]:
        settings, count = self.settings, fit.shape("weights")[0]
        is_read = settings.head.fisher_weight or chooses_parts(settings)
        if not (is_read and 0 < (sampled := int(fit.get("sampled", 0))) < LEAST_EACH * count):
            return []
        remedy = f"Lower dictionary.components to {max(sampled // LEAST_EACH, 1)}"
        if sampled == settings.dictionary.sample:
            remedy += ", or raise dictionary.sample"
        return [
            f"{count} Gaussians were fitted to only {sampled:,} trajectories, so a new video's "
            f"Fisher vector may mislead the head. {remedy}"
        ]


def draw_sample(examples: Sequence[Example], size: int, random: np.random.Generator) -> np.ndarray:
    """At most `size` descriptors, with no more than those and one read in memory."""
    available = np.array([example.inputs["idt"].shape("descriptors")[0] for example in examples])
    shares = even_shares(available, size, random)
    sample = np.empty((shares.sum(), DESCRIPTOR_SIZE), np.float16)
    for video, stop in enumerate(np.cumsum(shares)):
        if not shares[video]:
            continue
        rows = np.sort(random.choice(available[video], shares[video], replace=False))
        sample[stop - len(rows) : stop] = _read_rows(examples[video].inputs["idt"], rows)
    return sample


def _read_rows(result: Result, rows: np.ndarray) -> np.ndarray:
    """Read sorted rows, those that lie close together at once."""
    runs = np.split(rows, np.flatnonzero(np.diff(rows // READ_ROWS)) + 1)
    return np.concatenate(
        [result.rows("descriptors", run[0], run[-1] + 1)[run - run[0]] for run in runs]
    )


def steps(settings: Settings) -> list[Step]:
    return [FitDictionary(settings)] if idt.steps(settings) else []
