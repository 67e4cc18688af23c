"""Check a GPU's results against the CPU's, and then measure the rows that need a GPU.

It runs from a copy of the tree with nothing installed from it, and needs no network, pydantic,
PyAV, decord or Snakemake. It draws its clips and, unless HOTPOOL_WEIGHTS is set, seeds I3D.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.released import CHECKOUT
from hotpool.devices import why_any_unusable

ROWS = ("on a GPU", "on CUDA")
MOST_THREADS = 8
CLIPS, FRAMES, SIZE = 4, 132, (320, 240)


def main(arguments: list[str]) -> int:
    """Exit status 1 means a wrong result or a crash, and 2 that there is no usable card."""
    parser = argparse.ArgumentParser("make gpu-check", description=__doc__)
    parser.add_argument("--json", type=Path, required=True, help="where the rows' figures go")
    report = parser.parse_args(arguments).json.absolute()
    began = time.monotonic()
    if cause := why_any_unusable():
        print(f"gpu-check needs a GPU, but {cause}", file=sys.stderr)
        return 2

    from hotpool.doctor.drawn import write_drawn_clip
    from hotpool.doctor.seeded import write_seeded_weights

    with tempfile.TemporaryDirectory() as folder:
        os.environ["HF_HUB_OFFLINE"] = "1"
        if not os.environ.get("HOTPOOL_WEIGHTS"):
            os.environ["HOTPOOL_WEIGHTS"] = str(write_seeded_weights(Path(folder, "weights")))
        for number in range(CLIPS):
            write_drawn_clip(Path(folder, f"{number}.avi"), FRAMES, SIZE, seed=number)
        flags = [f"--only={text}" for text in ROWS]
        # On one thread, TV-L1's baseline would take a quarter of the time that there is.
        flags.append(f"--threads={min(len(os.sched_getaffinity(0)), MOST_THREADS)}")
        # Both parts always run, since time on a card is scarce.
        checks = _run(
            "pytest", "--noconftest", "-m", "", "-qs", "-k", "not without_a_card", "tests/gpu"
        )
        rows = _run(
            "benchmarks",
            f"--clips={folder}",
            "--device=cuda",
            "--strict",
            f"--json={report}",
            *flags,
        )
    print(f"\nChecks {checks} and rows {rows}, in {time.monotonic() - began:.0f} s.")
    return int("failed" in (checks, rows))


def _run(*module: str) -> str:
    status = subprocess.run([sys.executable, "-m", *module], cwd=CHECKOUT).returncode
    return "failed" if status else "passed"


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
