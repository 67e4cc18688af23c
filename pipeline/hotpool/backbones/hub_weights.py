"""What a Hugging Face model's weights show without being loaded."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from hotpool import disk
from hotpool.errors import InputError


@contextmanager
def _opened(path: Path, framework: str = "numpy") -> Iterator[Any]:
    """Open a safetensors file, which reads its header and checks the file's length against it."""
    try:
        with safe_open(path, framework) as file:
            yield file
    except SafetensorError as error:
        raise InputError(
            f"{path}: is cut off or damaged, or is a Git LFS pointer ({path.stat().st_size:,} "
            "bytes). Fetch it again"
        ) from error
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error})") from error


def _weight_files(folder: Path) -> list[Path]:
    """The files of weights that transformers loads: the single file, or else the shards."""
    single = folder / "model.safetensors"
    return [single] if disk.is_file(single) else disk.matching(folder, "model*.safetensors")


def shapes(folder: Path) -> dict[str, list[int]]:
    """The shape of each tensor, by its name. A file that cannot be loaded is refused."""
    found: dict[str, list[int]] = {}
    for path in _weight_files(folder):
        with _opened(path) as file:
            found |= {name: file.get_slice(name).get_shape() for name in file.keys()}  # noqa: SIM118
    return found


def has_untrained_pooler(folder: Path) -> bool:
    """Whether the pooler's bias is all zeros, as transformers starts it. Any training moves it."""
    name = "pooler.dense.bias"
    # Reading the values imports torch, since NumPy has no bfloat16. Most models have no such bias.
    if name not in shapes(folder):
        return False
    for path in _weight_files(folder):
        with _opened(path, "pt") as file:
            if name in file.keys():  # noqa: SIM118
                return not file.get_tensor(name).any()
    return False
