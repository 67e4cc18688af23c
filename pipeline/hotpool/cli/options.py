"""Options that several commands share."""

import math
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hotpool.datasets import cells
from hotpool.errors import InputError

if TYPE_CHECKING:
    from hotpool.settings.loading import TypedSettings

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


class UserPath(click.Path):
    """A path whose `~` is expanded.

    A shell leaves the `~` in `--out=~/a.csv`, which would make a folder of that name.
    """

    def __init__(self, **checks: Any) -> None:
        super().__init__(path_type=Path, **checks)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        # `Path.expanduser` raises for a name such as `~draft.mp4`.
        expanded = value if os.path.lexists(value) else os.path.expanduser(value)  # noqa: PTH111
        return super().convert(expanded, param, ctx)


PATH = UserPath()
run_folder = click.argument("folder", metavar="DIR", type=UserPath(exists=True, file_okay=False))
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")


class NumberRange(click.FloatRange):
    """A `click.FloatRange` that also refuses `nan`, which click's own lets through."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if math.isnan(number := super().convert(value, param, ctx)):
            self.fail(f"{value} is not a number.", param, ctx)
        return number


def together(*options: Decorator) -> Decorator:
    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


def _all_cores() -> int:
    from joblib import cpu_count

    return int(cpu_count())


settings = together(
    click.option(
        "--preset", metavar="NAME", help="Such as laptop, gpu, accurate, features or hmdb51."
    ),
    click.option("--config", type=PATH, metavar="FILE", help="YAML settings, over the preset's."),
    click.option(
        "--set", "flags", multiple=True, metavar="KEY=VALUE", help="One setting, over all."
    ),
)
execution = together(
    click.option(
        "--cores",
        type=click.IntRange(1),
        metavar="N",
        default=_all_cores,
        help="Cores to use on this machine; all by default.",
    ),
    click.option("--profile", metavar="NAME", help="`slurm`, or a Snakemake profile of your own."),
)


def typed_settings(
    preset: str | None, config: Path | None, flags: Sequence[str], **paths: Path
) -> "TypedSettings":
    from hotpool.settings import loading

    named = {"preset": preset, **paths} if preset else paths
    from_file = loading.from_file(config) if config else {}
    from_flags = loading.from_flags(flags)
    for key, (value, place) in from_flags.items():
        if key in named and str(value) != str(named[key]):
            click.echo(f"Warning: {place} has no effect: {key} is given as {named[key]}", err=True)
    return from_file | from_flags | loading.from_mapping(named, "the command line")


fps = click.option(
    "--fps",
    metavar="RATE",
    help="The videos' true rate, such as 30 or 30000/1001, if they state none or a wrong one.",
)


def rate_of(typed: str | None) -> float | None:
    """The value of `--fps`."""
    if (rate := cells.fps(typed or "")) is None and typed is not None:
        raise InputError(f"--fps is {typed!r}. Give a rate such as 30 or 30000/1001")
    return rate
