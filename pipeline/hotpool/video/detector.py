"""Find people with a Hugging Face object detector."""

from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from safetensors import SafetensorError

from hotpool.errors import InputError, first_line
from hotpool.loaded_weights import SAFELY, check_loading
from hotpool.tf32 import without_tf32


class PersonDetector:
    def __init__(self, folder: Path, threshold: float, device: str = "cpu") -> None:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            self._model = _load_model(folder).to(device).eval()
            self._processor = transformers.AutoImageProcessor.from_pretrained(folder, **SAFELY)
        except (ImportError, OSError, ValueError, SafetensorError) as error:
            cause = first_line(error)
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
        device = self._model.device
        with nullcontext() if device.type == "cpu" else without_tf32():
            output = self._model(**batch.to(device))
        [found] = self._processor.post_process_object_detection(
            output, threshold=self._threshold, target_sizes=[(1, 1)]
        )
        people = np.isin(found["labels"].cpu().numpy(), self._people)
        boxes = found["boxes"].cpu().numpy()[people].clip(0, 1)
        return boxes[(boxes[:, 2:] > boxes[:, :2]).all(axis=1)]


def _load_model(folder: Path) -> Any:
    model, report = transformers.AutoModelForObjectDetection.from_pretrained(
        folder,
        config=_config(folder),
        dtype=torch.float32,
        use_safetensors=True,
        output_loading_info=True,
        # `check_loading` refuses tensors of the wrong size below, and names them.
        ignore_mismatched_sizes=True,
        **SAFELY,
    )
    check_loading(folder, model, report)
    return model


def _config(folder: Path) -> Any:
    saved, _ = transformers.PreTrainedConfig.get_config_dict(folder, local_files_only=True)
    if saved.get("use_timm_backbone") and saved.get("backbone_kwargs"):
        # transformers 4 saved the backbone this way. If it were left so, transformers would ask the
        # hub whether the backbone's name is one of timm's.
        backbone = {"backbone": saved["backbone"], **saved["backbone_kwargs"]}
        saved["backbone_config"] = {"model_type": "timm_backbone", **backbone}
        return transformers.AutoConfig.for_model(**saved)
    return transformers.AutoConfig.from_pretrained(folder, **SAFELY)
