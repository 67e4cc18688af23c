"""Find people with a Hugging Face object detector."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from safetensors import SafetensorError
from safetensors.torch import load_file

from hotpool.errors import InputError

# From timm's names for a ResNet's weights to those of transformers.
RESNET_NAMES = [
    (r"\.model\.conv1\.", ".model.embedder.embedder.convolution."),
    (r"\.model\.bn1\.", ".model.embedder.embedder.normalization."),
    (r"\.layer(\d)\.", lambda found: f".encoder.stages.{int(found[1]) - 1}.layers."),
    (r"\.conv(\d)\.", lambda found: f".layer.{int(found[1]) - 1}.convolution."),
    (r"\.bn(\d)\.", lambda found: f".layer.{int(found[1]) - 1}.normalization."),
    (r"\.downsample\.0\.", ".shortcut.convolution."),
    (r"\.downsample\.1\.", ".shortcut.normalization."),
]
RESNET_DEPTHS = {"resnet50": [3, 4, 6, 3], "resnet101": [3, 4, 23, 3]}


class PersonDetector:
    def __init__(self, folder: Path, threshold: float, device: str = "cpu") -> None:
        transformers.logging.disable_progress_bar()
        try:
            self._model = _load_model(folder).to(device).eval()
            self._processor = transformers.AutoImageProcessor.from_pretrained(
                folder, trust_remote_code=False
            )
        except (ImportError, OSError, ValueError, SafetensorError) as error:
            cause = str(error).strip().splitlines()[0]
            raise InputError(f"{folder}: cannot be loaded as an object detector: {cause}") from None
        labels = self._model.config.id2label
        self._people = [number for number, name in labels.items() if name.lower() == "person"]
        if not self._people:
            raise InputError(f"{folder}: this detector has no class called person")
        self._threshold = threshold

    @torch.inference_mode()
    def __call__(self, frame: np.ndarray) -> np.ndarray:
        """(K, 4) left, top, right and bottom, as fractions, of the people in an RGB frame."""
        batch = self._processor(frame, input_data_format="channels_last", return_tensors="pt")
        output = self._model(**batch.to(self._model.device))
        [found] = self._processor.post_process_object_detection(
            output, threshold=self._threshold, target_sizes=[(1, 1)]
        )
        people = np.isin(found["labels"].cpu().numpy(), self._people)
        boxes = found["boxes"].cpu().numpy()[people].clip(0, 1)
        return boxes[(boxes[:, 2:] > boxes[:, :2]).all(axis=1)]


def _load_model(folder: Path) -> Any:
    config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
    options = {"config": config, "dtype": torch.float32, "output_loading_info": True}
    if depths := _timm_resnet_depths(config):
        # The published DETR needs timm and torchvision, for a ResNet that transformers has too.
        config.backbone_config = transformers.ResNetConfig(depths=depths)
        weights = load_file(folder / "model.safetensors")
        renamed = {_resnet_name(name): weights[name] for name in weights if "tracked" not in name}
        detr: Any = transformers.DetrForObjectDetection
        model, report = detr.from_pretrained(None, state_dict=renamed, **options)
    else:
        model, report = transformers.AutoModelForObjectDetection.from_pretrained(
            folder, use_safetensors=True, trust_remote_code=False, **options
        )
    if report["missing_keys"]:
        raise ValueError(f"its weights lack {min(report['missing_keys'])}")
    return model


def _timm_resnet_depths(config: Any) -> list[int] | None:
    if config.model_type != "detr" or config.dilation:
        return None
    return RESNET_DEPTHS.get(getattr(config.backbone_config, "backbone", ""))


def _resnet_name(name: str) -> str:
    if ".backbone." in name:
        for pattern, replacement in RESNET_NAMES:
            name = re.sub(pattern, replacement, name)  # type: ignore[call-overload]
    return name
