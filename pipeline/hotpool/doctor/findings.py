"""What the doctor says of one thing."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from hotpool.errors import first_line

Status = Literal["ok", "warning", "broken"]


class Finding(NamedTuple):
    """The outcome of one check. The status "warning" is for something that runs can do without."""

    topic: str
    subject: str
    status: Status
    detail: str


def examined(topic: str, subject: str, check: Callable[[], tuple[Status, str]]) -> Finding:
    """Whatever a check raises is its finding, so that the other checks still run."""
    try:
        return Finding(topic, subject, *check())
    except Exception as error:
        cause = first_line(error)
        return Finding(topic, subject, "broken", f"{type(error).__name__}: {cause}")
