"""How long OpenMP's threads spin, as the library itself reports it."""

import os
import re
import subprocess
import sys

import pytest

# The model is no run, so the command stops soon after it has begun.
PREDICTING = """
import sys
from hotpool.cli import main
try:
    main(["predict", sys.argv[1], "new.mp4"])
finally:
    import torch
"""


@pytest.mark.parametrize(
    ("chosen", "turns"),
    [({}, "1000"), ({"OMP_WAIT_POLICY": "passive"}, "0"), ({"GOMP_SPINCOUNT": "7"}, "7")],
)
@pytest.mark.slow
def test_predict_shortens_the_waits_unless_the_user_chose(chosen, turns, tmp_path):
    others = {name: value for name, value in os.environ.items() if "OMP_" not in name}
    ended = subprocess.run(
        [sys.executable, "-c", PREDICTING, tmp_path],
        env=others | chosen | {"OMP_DISPLAY_ENV": "verbose"},
        capture_output=True,
        text=True,
    )
    assert set(re.findall(r"GOMP_SPINCOUNT = '(\d+)'", ended.stderr)) == {turns}
