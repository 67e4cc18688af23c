"""Running the real command on inputs small enough for tests."""

import json
import subprocess
import sys

import yaml

from hotpool.store import packs

TINY = {
    "preset": "laptop",
    "video": {"short_side": 48, "crop": 48},
    "windows": {"lengths": [16, 24], "rates": [1]},
    "i3d": {"precision": "float32"},
    "idt": {"max_trajectories": 200},
    "dictionary": {"words": 8, "components": 4, "sample": 1000},
    "pooling": {"size": 32},
}
COMMAND = [sys.executable, "-m", "hotpool"]


def hotpool(*arguments, status=0, **options):
    """The command's output and errors together, once it has ended with this status."""
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=900,
        **options,
    )
    assert done.returncode == status, done.stdout
    return done.stdout


def write_tiny_config(path, **more):
    path.write_text(yaml.safe_dump({**TINY, **more}))
    return path


def cached(folder):
    """Every result in a run's packs, as (stage, key, pack): a recomputed one shows as new."""
    return {
        (pack.parts[-3], key, pack.name)
        for pack in folder.glob("cache/*/*/*.h5")
        for key in packs.read_index(pack) or {}
    }


def metrics(folder):
    return json.loads((folder / "metrics.json").read_text())
