"""Naming the videos that failed, and stopping when they are too many. Causes are by id."""

from collections.abc import Container, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice

from hotpool.errors import DamagedFile, InputError
from hotpool.runs.run import Run
from hotpool.runs.warnings import PRINTED_WARNINGS, by_cause

NAMED_FAILURES = 20


def causes_in(run: Run, retried_in: Container[str] = ()) -> dict[str, str]:
    """The failures, less the transient ones of the stages in which they are to be tried again."""
    found = run.failures().items()
    return {name: f.cause for name, f in found if not (f.transient and f.stage in retried_in)}


def listing(run: Run, causes: Mapping[str, str]) -> list[str]:
    if not causes:
        return []
    lines = [f"  {name}: {cause}" for name, cause in islice(causes.items(), NAMED_FAILURES)]
    if len(causes) > NAMED_FAILURES:
        lines.append(f"  and {len(causes) - NAMED_FAILURES} more")
    lines += [f"Without them, {loss}." for loss in run.losses(causes)]
    return [f"{len(causes)} of {len(run.videos)} videos failed:", *lines]


@contextmanager
def named_in_errors(run: Run, fold: str | None) -> Iterator[None]:
    """Add the input, the fold and the videos that failed or have warnings to a fit's error.

    The fit itself knows none of these.
    """
    try:
        yield
    except DamagedFile:
        raise
    except InputError as error:
        place = f"{run.input}, fold {fold}: " if fold and run.input not in str(error) else ""
        doubts = [f"Warning: {line}" for line in by_cause(run.video_warnings())[:PRINTED_WARNINGS]]
        raise InputError(
            "\n".join([f"{place}{error}", *listing(run, causes_in(run)), *doubts])
        ) from error


def stop_if_many(run: Run, causes: Mapping[str, str]) -> None:
    limits = run.settings.failures
    if len(causes) == len(run.videos):
        advice = "No video is left to work on."
    elif len(causes) > max(limits.tolerated, limits.fraction * len(run.videos)):
        advice = "Too many failures: mend the files, or raise failures.fraction to go on."
    else:
        return
    raise InputError("\n".join([*listing(run, causes), advice]))
