import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared():
    """Real clips and reference values, which are not part of the repository."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the reference data is not beside the checkout")
    return folder


@pytest.fixture(scope="session")
def real_weights():
    folder = os.environ.get("HOTPOOL_WEIGHTS")
    if not folder or not Path(folder, "rgb_imagenet.pt").is_file():
        pytest.skip("HOTPOOL_WEIGHTS does not name a folder with the Kinetics weights")
    return Path(folder)


@pytest.fixture(scope="session")
def cuda():
    import torch

    if not torch.cuda.is_available():
        pytest.skip("no CUDA device")
    return "cuda"
