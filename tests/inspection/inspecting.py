"""Calling `hotpool inspect` in this process, and writing small files for it."""

import json

import h5py
import numpy as np
from click.testing import CliRunner

from hotpool.cli import main
from hotpool.store import packs


def inspect(*arguments, status=0):
    done = CliRunner().invoke(main, ["inspect", *map(str, arguments)], catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done.stderr if status else done.stdout


def inspect_json(*arguments):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(inspect(*arguments, "--json"), parse_constant=refuse)


def warnings_of(survey):
    return {warning["message"]: warning["videos"] for warning in survey["warnings"]}


def write_file(path, videos, step="i3d_rgb"):
    """A self-contained file with these arrays for each id. None lists an id and stores nothing."""
    made = {"step": step, "version": 3, "settings": {"crop": 7}, "weights": ["ab12"], "inputs": []}
    with packs.create(path) as file:
        file.attrs["provenance"] = json.dumps(made)
        file["_ids"] = np.array(list(videos), h5py.string_dtype())
        for name, arrays in videos.items():
            for array, values in (arrays or {}).items():
                file[f"{name}/{array}"] = values
    return path
