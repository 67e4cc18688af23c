"""Links to the workflow files at the top of the repository; a wheel holds copies of them."""

from pathlib import Path

SNAKEFILE = (Path(__file__).parent / "Snakefile").resolve()
PRESETS = (Path(__file__).parent / "manifests").resolve()
SLURM_PROFILE = PRESETS / "slurm"
GRIDS = PRESETS / "grids"
