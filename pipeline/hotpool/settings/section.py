"""The base of every group of settings."""

from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationInfo, field_validator


class Section(BaseModel):
    """Immutable, with no unknown keys. The string under a field is its line in the manual."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False
    )

    @field_validator("*", mode="before")
    @classmethod
    def _as_typed(cls, value: Any, info: ValidationInfo) -> Any:
        """Take a choice in any letter case, and a list without its brackets."""
        annotation = cls.model_fields[str(info.field_name)].annotation
        # `video.region` is a word or a list.
        may_be_list = any(get_origin(option) is tuple for option in get_args(annotation))
        is_list = get_origin(annotation) is tuple or (may_be_list and "," in str(value))
        if is_list and isinstance(value, str | int | float):
            value = [part.strip() for part in str(value).split(",")]
        choices = _choices(annotation)

        def choose(typed: Any) -> Any:
            return choices.get(typed.strip().lower(), typed) if isinstance(typed, str) else typed

        return [choose(item) for item in value] if isinstance(value, list) else choose(value)


def _choices(annotation: Any) -> dict[str, Any]:
    if get_origin(annotation) is Literal:
        return {str(choice).lower(): choice for choice in get_args(annotation)}
    return {text: c for part in get_args(annotation) for text, c in _choices(part).items()}
