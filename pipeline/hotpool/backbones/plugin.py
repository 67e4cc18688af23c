"""A plug-in's backbone, batched as the Hugging Face models are, with its answers checked."""

import torch
from torch import Tensor, nn

from hotpool.backbones.windowed import WindowBackbone
from hotpool.full_card import call_on_card
from hotpool.plugins import Plugin

# How far a window's features may move with its batch, as a share of their length.
ROUNDING = 0.02
# How far they may move when the same batch is run a second time.
REPEATED_ROUNDING = 0.001


class PluginBackbone(WindowBackbone):
    """Runs a plug-in's model. `crop` is the side of the frames that the model will get."""

    def __init__(self, plugin: Plugin, device: str, crop: int) -> None:
        make = plugin.load()
        super().__init__(plugin.title, make.frames, device)
        self._plugin = plugin
        self._width: int | None = None
        with plugin.starting():
            with plugin.blamed(f"when it was made with {device!r}"):
                self._model = make(device)
                if isinstance(self._model, nn.Module):
                    self._model.to(device).eval()
            # A lazy layer draws its weights at the first call.
            self._try(torch.Size([2, make.frames, crop, crop, 3]))

    def forward(self, frames: Tensor) -> dict[str, Tensor]:
        plugin, shape = self._plugin, tuple(frames.shape)
        # After running out of memory, the batch is tried again in halves.
        with plugin.blamed(f"on windows of shape {shape}", torch.OutOfMemoryError):
            features = call_on_card(self._model, frames)
        if not isinstance(features, Tensor):
            raise plugin.fault(f"must give a tensor, and gave {type(features).__name__}")
        if features.ndim != 2 or len(features) != len(frames) or not features.numel():
            raise plugin.fault(
                f"must give shape (batch, d), and gave {tuple(features.shape)} for {shape}"
            )
        self._width = self._width or features.shape[1]
        if features.shape[1] != self._width:
            raise plugin.fault(
                f"gave {self._width} features a window, and then {features.shape[1]}."
                " It must always give the same number"
            )
        # A copy, since a model may write every batch's answer into one buffer.
        return {"pooled": features.to(frames.device, torch.float32, copy=True)}

    @torch.inference_mode()
    def _try(self, shape: torch.Size) -> None:
        """Run the model on made-up windows, and refuse it if a window's features are not stable.

        This also fixes the number of features, so that jobs that see other videos agree on it.
        """
        random = torch.Generator().manual_seed(0)
        windows = torch.randint(256, shape, generator=random, dtype=torch.uint8)
        windows[1] //= 4
        # Both windows are compared: a recurrent layer that wrongly runs along the batch changes
        # only the second.
        singles = windows.clone().to(self.device).split(1)
        alone = torch.cat([self.forward(window)["pooled"].cpu() for window in singles])
        again = self.forward(windows[:1].clone().to(self.device))["pooled"].cpu()
        try:
            together = self.forward(windows.to(self.device))["pooled"].cpu()
        except torch.OutOfMemoryError:
            together = alone
        if _differ(together, alone, ROUNDING) or _differ(again, alone[:1], REPEATED_ROUNDING):
            raise self._plugin.fault(
                "gave other features for the same window when it came again, in another batch."
                " Call `.eval()` on its network, and keep the windows of a batch apart"
            )


def _differ(rows: Tensor, others: Tensor, share: float) -> bool:
    return bool(((rows - others).norm(dim=1) > share * others.norm(dim=1)).any())
