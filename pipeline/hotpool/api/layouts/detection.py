"""The layouts of ActionFormer and OpenTAD, which detect bouts.

Both put second s on row (s × fps − window / 2) / stride. So `fps` is the rate at which the
features were made, which is not the file's, and seconds count from the features' first frame.
"""

import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from hotpool.api.file_names import file_names
from hotpool.api.layouts.source import (
    FEATURES,
    Source,
    drift_seconds,
    lines,
    write_features,
    write_listing,
)
from hotpool.datasets.catalog import Video
from hotpool.store.files import write_text
from hotpool.video.clip import Clip

ANNOTATIONS, CONFIG, CLASS_MAP = "annotations.json", "config.yaml", "category_idx.txt"
SUBSETS = {"train": "training", "val": "validation", "test": "test"}
# ActionFormer's defaults, whose product is the most rows that it takes from one video.
MAX_SEQ_LEN, BUFFER_FACTOR = 2304, 6

# By name, each video's entry in `ANNOTATIONS`.
Database = dict[str, dict[str, Any]]


def write_actionformer(source: Source, scratch: Path) -> None:
    database = _write_features(source, scratch, source.spelled(str))
    for entry in database.values():
        if entry["subset"] == "training" and not entry["annotations"]:
            # ActionFormer's training stops at a video with no bout.
            entry["subset"] = "background"
    longest = max(entry["frame"] for entry in database.values()) / source.stride_frames
    config = {
        "dataset_name": "thumos",
        "train_split": ["training"],
        "val_split": [_first_present(database, "test", "validation")],
        "dataset": {
            "json_file": str(source.folder / ANNOTATIONS),
            "feat_folder": str(source.folder / FEATURES),
            "file_prefix": None,
            "file_ext": ".npy",
            "num_classes": len(source.behaviours),
            "input_dim": source.width,
            "feat_stride": source.stride_frames,
            "num_frames": source.window_frames,
            "default_fps": None,
        },
        "model": {"max_buffer_len_factor": max(BUFFER_FACTOR, math.ceil(longest / MAX_SEQ_LEN))},
        "output_folder": "./ckpt/",
    }
    _write_descriptions(scratch, database, config)


def write_opentad(source: Source, scratch: Path) -> None:
    labels = source.spelled(lambda name: " ".join(name.splitlines()))
    if "Ambiguous" in labels:
        source.warn(f"{source.run.input}: OpenTAD ignores every bout labelled 'Ambiguous'.")
    database = _write_features(source, scratch, labels)
    write_text(scratch / CLASS_MAP, lines(labels.values()))
    tested = _first_present(database, "test", "validation")
    validated = _first_present(database, "validation", "test")
    loader = {
        "ann_file": str(source.folder / ANNOTATIONS),
        "class_map": str(source.folder / CLASS_MAP),
        "data_path": str(source.folder / FEATURES),
        "block_list": None,
        "feature_stride": source.stride_frames,
        "sample_stride": 1,
        "offset_frames": source.window_frames // 2,
    }
    subsets = {"train": "training", "val": validated, "test": tested}
    config = {
        "dataset": {use: loader | {"subset_name": name} for use, name in subsets.items()},
        "evaluation": {"subset": tested, "ground_truth_filename": loader["ann_file"]},
        # Each model has its own names for these two.
        "in_channels": source.width,
        "num_classes": len(labels),
    }
    _write_descriptions(scratch, database, config)


def _write_features(source: Source, scratch: Path, labels: Mapping[str, str]) -> Database:
    names, database = file_names(list(source.run.by_id)), {}
    numbers = {name: number for number, name in enumerate(labels)}
    for video in source.videos:
        clip, steps, bouts = source.clip(video), source.steps(video), source.bouts[video.id]
        write_features(scratch / FEATURES / f"{names[video.id]}.npy", steps, np.arange(len(steps)))
        times = np.array([(bout.start_seconds, bout.end_seconds) for bout in bouts])
        segments = _on_the_features_clock(times, clip, video, source).round(6).tolist()
        role = next(iter(source.folds.values())).get(video.id)
        database[names[video.id]] = {
            "subset": SUBSETS[role] if role else "unused" if video.label else "unlabelled",
            "fps": clip.fps,
            # OpenTAD takes the rate from these two.
            "frame": len(clip),
            "duration": len(clip) / clip.fps,
            "annotations": [
                {"label": labels[bout.label], "label_id": numbers[bout.label], "segment": segment}
                for bout, segment in zip(bouts, segments, strict=True)
            ],
        }
    write_listing(scratch, ((names[v.id], v, source.clip(v)) for v in source.videos))
    return database


def _on_the_features_clock(
    seconds: np.ndarray, clip: Clip, video: Video, source: Source
) -> np.ndarray:
    """Convert a player's seconds to the features' clock, on which frame n begins at n / fps."""
    even = np.arange(len(clip) + 1) / clip.fps
    if not (drift := drift_seconds(clip)):
        return np.clip(seconds - clip.edges[0], 0, even[-1])
    source.warn(
        f"{video.id}: its frames are unevenly spaced, so its exported seconds are up to "
        f"{drift:.2g} s from a player's. Set video.fps to a number to keep a player's seconds."
    )
    return np.asarray(np.interp(seconds, clip.edges, even))


def _first_present(database: Database, *subsets: str) -> str:
    present = {entry["subset"] for entry in database.values()}
    return next((subset for subset in subsets if subset in present), subsets[0])


def _write_descriptions(scratch: Path, database: Database, config: Mapping[str, Any]) -> None:
    write_text(scratch / ANNOTATIONS, json.dumps({"database": database}) + "\n")
    write_text(scratch / CONFIG, yaml.safe_dump(config, sort_keys=False))
