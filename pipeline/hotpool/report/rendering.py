"""Pages that stand alone: autoescaped templates, with every picture inside the file."""

from base64 import b64encode
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from rich.filesize import decimal

from hotpool.console import duration
from hotpool.store.files import STAMP, write_text


def write_page(path: Path, template: str, **content: Any) -> None:
    write_text(path, _environment().get_template(template).render(**STAMP, **content))


@cache
def _environment() -> Environment:
    """Jinja's environment, made once because it keeps the templates that it has compiled."""
    environment = Environment(
        loader=ChoiceLoader([PackageLoader("hotpool.report"), PackageLoader("hotpool.tasks")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters.update(
        percent="{:.1%}".format,
        thousands="{:,}".format,
        duration=duration,
        clock=clock,
        size=decimal,
    )
    return environment


def clock(seconds: float) -> str:
    """The time as a player shows it: 1:02:03.4, or 2:03.4."""
    minutes, tenths = divmod(round(seconds * 10), 600)
    start = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else minutes
    return f"{start}:{tenths / 10:04.1f}"


def svg_address(svg: bytes) -> str:
    """The SVG as a data URL. In an `img`, it can neither run a script nor restyle the page."""
    return f"data:image/svg+xml;base64,{b64encode(svg).decode()}"


def jpeg_address(rgb: np.ndarray, quality: int = 85) -> str:
    bgr = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)
    jpeg = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    return f"data:image/jpeg;base64,{b64encode(jpeg.tobytes()).decode()}"
