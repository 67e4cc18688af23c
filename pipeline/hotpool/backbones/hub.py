"""A Hugging Face image or video model as a frozen backbone."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hotpool.backbones.hub_files import frames_per_input
from hotpool.backbones.hub_pixels import Preprocessor
from hotpool.errors import InputError
from hotpool.video.windows import window_frames

# Images in one forward pass, counting each view of each frame.
_BATCH_IMAGES = {"cpu": 8, "cuda": 64}


class HubBackbone:
    """Gives each window `pooled` (d,) and, if the model classifies, `logits`.

    A classifier's `pooled` is the input of its last layer. Any other model's is its own pooled
    output or, if it has no trained one, the mean of its last layer over positions.
    Use it from one thread at a time.
    """

    def __init__(self, folder: Path, device: str = "cpu") -> None:
        self._device = torch.device(device)
        self._frames = frames_per_input(folder)
        model, self._classifies, self._has_pooler = _load(folder, self._frames is not None)
        self._model = model.to(self._device).eval()
        self._pixels = Preprocessor(folder, getattr(model.config, "image_size", None))
        self._head_inputs: list[Tensor] = []
        if self._classifies:
            head = [layer for layer in model.modules() if isinstance(layer, nn.Linear)][-1]
            head.register_forward_pre_hook(lambda _, args: self._head_inputs.append(args[0]))

    def frames_of(self, window: np.ndarray, frame_count: int, frame_step: int) -> np.ndarray:
        """The frames that stand for a window.

        A video model takes its own number of them, evenly spread. An image model takes every
        `frame_step`-th frame of the clip, so that overlapping windows share their frames.
        """
        frames = window_frames(window, frame_count)
        if self._frames is None:
            return np.unique(frames // frame_step) * frame_step
        return frames[(2 * np.arange(self._frames) + 1) * len(frames) // (2 * self._frames)]

    def features(
        self, views: Iterable[np.ndarray], windows: Sequence[np.ndarray]
    ) -> Iterator[tuple[int, dict[str, np.ndarray]]]:
        """Each window's number and its features, averaged over views, as soon as it is complete.

        `views` streams frames as uint8 (V, H, W, 3), and a window lists positions in that stream.
        """
        if self._frames is None:
            for number, frames in gather_windows(self._run(views), windows):
                yield number, {k: np.mean([f[k] for f in frames], axis=0) for k in frames[0]}
        else:
            for number, frames in gather_windows(views, windows):
                yield number, next(self._run([np.stack(frames, axis=1)]))

    def _run(self, inputs: Iterable[np.ndarray]) -> Iterator[dict[str, np.ndarray]]:
        """The model's outputs for each of `inputs`, whose first axis is that of the views."""
        limit = _BATCH_IMAGES[self._device.type]
        stream = iter(inputs)
        for first in stream:
            views = len(first)
            batch = np.concatenate([first, *islice(stream, max(limit // views - 1, 0))])
            parts = torch.from_numpy(batch).split(max(limit // (self._frames or 1), 1))
            outputs = [self._forward(part) for part in parts]
            means = {
                name: torch.cat([out[name] for out in outputs]).unflatten(0, (-1, views)).mean(1)
                for name in outputs[0]
            }
            for row in range(len(batch) // views):
                yield {name: mean[row].numpy() for name, mean in means.items()}

    @torch.inference_mode()
    def _forward(self, frames: Tensor) -> dict[str, Tensor]:
        output = self._model(self._pixels(frames.to(self._device)))
        if self._classifies:
            return {"pooled": self._head_inputs.pop().cpu(), "logits": output.logits.cpu()}
        if self._has_pooler and output.get("pooler_output") is not None:
            return {"pooled": output.pooler_output.flatten(1).cpu()}
        last = output.last_hidden_state
        # Tokens are (batch, positions, d), and convolutional maps (batch, d, height, width).
        return {"pooled": last.mean(1 if last.ndim == 3 else (2, 3)).cpu()}


def gather_windows(
    items: Iterable[Any], windows: Sequence[np.ndarray]
) -> Iterator[tuple[int, list[Any]]]:
    """Each window's number and the items at its positions, holding only those still in reach."""
    reach = max(int(np.ptp(window)) for window in windows)
    ending_at: dict[int, list[int]] = {}
    for number, window in enumerate(windows):
        ending_at.setdefault(int(window.max()), []).append(number)
    held = {}
    for position, item in enumerate(items):
        held[position] = item
        for number in ending_at.get(position, ()):
            yield number, [held[at] for at in windows[number]]
        held.pop(position - reach, None)


def _load(folder: Path, takes_video: bool) -> tuple[Any, bool, bool]:
    """The model, whether it classifies, and whether any pooler that it has is trained."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    safely: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}
    try:
        config = transformers.AutoConfig.from_pretrained(folder, **safely)
        # A masked autoencoder would otherwise hide most patches, at random.
        if hasattr(config, "mask_ratio"):
            config.mask_ratio = 0.0
        task = "ForVideoClassification" if takes_video else "ForImageClassification"
        classifies = any(task in name for name in config.architectures or ())
        auto = getattr(transformers, f"AutoModel{task}" if classifies else "AutoModel")
        model, loading = auto.from_pretrained(
            folder,
            config=config,
            use_safetensors=True,
            dtype=torch.float32,
            output_loading_info=True,
            **safely,
        )
    # transformers and safetensors raise many kinds of error for a folder they cannot use.
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        if "trust_remote_code" in str(error):
            cause = "it brings its own code, which hotpool never runs"
        raise InputError(f"{folder}: transformers cannot load this model ({cause})") from error
    missing = sorted(key for key in loading["missing_keys"] if not key.endswith("mask_token"))
    if random := [key for key in missing if classifies or "pooler" not in key]:
        raise InputError(f"{folder}: has no weights for {random[0]}, which would stay random")
    if not classifies:
        # CLIP and its kin have a text tower too.
        model = getattr(model, "vision_model", model)
    if not model.main_input_name.startswith("pixel_values"):
        raise InputError(f"{folder}: a {config.model_type} model takes neither images nor video")
    return model, classifies, not missing
