"""The `hotpool` command. Each subcommand imports the library only when it runs."""

import errno
import os
from typing import Any

import click

from hotpool.cli import (
    cache,
    compare,
    doctor,
    export,
    inspect,
    manifest,
    predict,
    review,
    running,
    search,
    similar,
)
from hotpool.devices import FULL_CARD, TORCH_JIT_OFF
from hotpool.errors import InputError, VideoError
from hotpool.version import __version__


class BadInput(click.ClickException):
    exit_code = 2


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        os.environ.setdefault(TORCH_JIT_OFF, "1")
        try:
            return super().invoke(ctx)
        except (InputError, VideoError) as error:
            raise BadInput(str(error)) from error
        except RuntimeError as error:
            # torch's error is known by its name, since most commands never import torch.
            if type(error).__name__ != "OutOfMemoryError":
                raise
            raise click.ClickException(FULL_CARD) from error
        except UnicodeEncodeError as error:
            if error.encoding == "utf-8":
                raise
            text = error.object[error.start : error.end]
            raise click.ClickException(
                f"{text!a} cannot be written in this locale's encoding. Set PYTHONUTF8=1"
            ) from error
        except OSError as error:
            # click ends quietly when a pipe closes.
            if error.errno == errno.EPIPE:
                raise
            place = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{place}{error.strerror or error}") from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="hotpool")
def main() -> None:
    """Videos in; cached features, tensor descriptors and a trained classifier out.

    \b
    Example:
      hotpool run videos/ --out runs/first

    Exit status: 0 when all is done, 2 for bad input or settings, 3 when a run finished without
    some videos, 1 otherwise.
    """


for command in (
    running.run,
    running.demo,
    running.weights,
    manifest.manifest,
    compare.compare,
    cache.status,
    inspect.inspect,
    predict.predict,
    search.search,
    similar.similar,
    review.review,
    export.export,
    cache.verify,
    cache.clean,
    doctor.doctor,
):
    main.add_command(command)
