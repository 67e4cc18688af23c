"""How many planted wrong labels `hotpool review` finds in a finished classification run.

python -m benchmarks.review RUN
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from hotpool.console import print_table
from hotpool.datasets.catalog import Video
from hotpool.review.reviewing import review
from hotpool.runs.run import Run

SWAPPED_SHARE = 0.05


def lone_swaps(videos: list[Video], random: np.random.Generator) -> dict[str, str]:
    """A wrong label, by id, for each of `SWAPPED_SHARE` of the videos, drawn at random."""
    classes = sorted({str(video.label) for video in videos})
    chosen = random.permutation(len(videos))[: round(SWAPPED_SHARE * len(videos))]
    return {
        videos[n].id: str(random.choice([name for name in classes if name != videos[n].label]))
        for n in chosen
    }


def group_swaps(videos: list[Video], random: np.random.Generator) -> dict[str, str]:
    """Wrong labels by id for whole groups, up to `SWAPPED_SHARE` of the videos.

    A group's videos of one class all get the same wrong label.
    """
    classes = sorted({str(video.label) for video in videos})
    most, swapped = round(SWAPPED_SHARE * len(videos)), dict[str, str]()
    for group in random.permutation(sorted({video.group for video in videos if video.group})):
        members = [video for video in videos if video.group == group]
        if 1 < len(members) <= most - len(swapped):
            wrong = dict(
                zip(classes, np.roll(classes, random.integers(1, len(classes))), strict=True)
            )
            swapped |= {video.id: str(wrong[str(video.label)]) for video in members}
    if not swapped:
        raise SystemExit(f"The run has no group of 2 to {most} training videos.")
    return swapped


def shares_found(run: Run, seed: int, whole_groups: bool = False) -> tuple[float, float]:
    """The share of the swaps found in the first 5% of the review's list of labels.

    The first figure is for the whole list, and the second for its training videos alone.
    """
    roles = next(iter(run.folds.values()))
    trained = [video for video in run.videos if roles.get(video.id, "test") != "test"]
    swapped = (group_swaps if whole_groups else lone_swaps)(trained, np.random.default_rng(seed))
    videos = [replace(video, label=swapped.get(video.id, video.label)) for video in run.videos]
    # No time is spent on the frames of duplicates.
    findings = review(replace(run, videos=videos), decoding_seconds=0).findings["label"]
    ranked = [finding.video.id for finding in findings]

    def share(ids: list[str]) -> float:
        return len(swapped.keys() & ids[: round(SWAPPED_SHARE * len(ids))]) / len(swapped)

    return share(ranked), share([name for name in ranked if roles.get(name, "test") != "test"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--draws", type=int, default=20)
    parser.add_argument("--groups", action="store_true", help="swap the labels of whole groups")
    options = parser.parse_args()
    run = Run.load(options.run)
    shares = np.array([shares_found(run, seed, options.groups) for seed in range(options.draws)]).T
    rows = zip(("all videos", "training videos"), shares, strict=True)
    print_table(
        ("first 5% of", "mean", "worst draw"),
        ((name, f"{found.mean():.0%}", f"{found.min():.0%}") for name, found in rows),
    )


if __name__ == "__main__":
    main()
