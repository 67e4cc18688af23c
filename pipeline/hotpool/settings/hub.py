"""Settings for Hugging Face backbones."""

from pydantic import PositiveInt

from hotpool.settings.section import Section


class HubSettings(Section):
    models: tuple[str, ...] = ()
    """Hugging Face image or video models, by name or folder. Needs the `hub` extra."""
    frame_step: PositiveInt = 8
    """An image model sees one frame in this many."""
