"""The rows of a comparison."""

import warnings
from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

import yaml
from pydantic import Field, TypeAdapter, ValidationError, field_validator

from hotpool import disk
from hotpool.bundled import GRIDS
from hotpool.errors import InputError
from hotpool.settings import loading
from hotpool.settings.section import Section
from hotpool.tasks import TASKS


class Row(Section):
    name: str = Field(coerce_numbers_to_str=True)
    settings: dict[str, Any] = Field({})
    """What differs from the run's own settings."""
    choose: dict[str, list[Any]] = Field({})
    """Values for some settings, among which the validation videos decide."""
    tasks: list[str] | None = None
    """The tasks that the row is for, if not all."""
    paper: dict[str, float] | None = None
    """The paper's figures in percent, by fold and as `mean`."""
    paper_metric: str | None = None
    """The score that those figures are of. Under another, they are left out."""

    @field_validator("tasks")
    @classmethod
    def _check_tasks(cls, names: list[str] | None) -> list[str] | None:
        for name in set(names or ()) - TASKS.keys():
            raise ValueError(f"no task {name!r} (there are {', '.join(TASKS)})")
        return names

    @field_validator("paper_metric")
    @classmethod
    def _check_metric(cls, name: str | None) -> str | None:
        known = dict.fromkeys(metric.name for task in TASKS.values() for metric in task.metrics)
        if name and name not in known:
            raise ValueError(f"no score {name!r} (there are {', '.join(known)})")
        return name

    @field_validator("choose")
    @classmethod
    def _check_choose(cls, values: dict[str, list[Any]]) -> dict[str, list[Any]]:
        for key, listed in values.items():
            if not listed:
                raise ValueError(f"{key} lists no value to choose from")
        return values

    def candidates(self) -> list[dict[str, Any]]:
        return [self.settings | chosen for chosen in _combinations(self.choose)]


def read_grid(grid: str, warn: Callable[[str], None] = warnings.warn) -> tuple[str, list[Row]]:
    """The name and rows of a named grid or a YAML file."""
    named = {path.stem: path for path in disk.matching(GRIDS, "*.yaml")}
    path = named.get(grid.lower(), disk.expanded(grid))
    if not disk.is_file(path):
        raise InputError(f"{grid}: neither a file nor a named grid ({', '.join(named)})")
    root = loading.compose(path)
    if not isinstance(root, yaml.SequenceNode) or not root.value:
        raise InputError(f"{path}: expected a list of rows, each with `name` and `settings`")
    rows = []
    names = [
        "name",
        *(f"{part}.{key}" for part in ("settings", "choose") for key in loading.NAME_KEYS),
    ]
    for node in root.value:
        loading.keep_names(node, keys=names)
        try:
            rows.append(TypeAdapter(Row).validate_python(loading.construct(node)))
        except ValidationError as error:
            problem = error.errors()[0]
            subject = ".".join(map(str, problem["loc"])) or "the row"
            place = f"{path}, line {node.start_mark.line + 1}"
            raise InputError(f"{place}: {subject}: {problem['msg']}") from error
    for repeat in loading.repeated_keys(path):
        warn(repeat)
    return path.stem, rows


def varied_rows(flags: Sequence[str]) -> list[Row]:
    """A row for each combination of `KEY=A,B,C` flags."""
    values: dict[str, list[Any]] = {}
    for flag in flags:
        key, _, listed = flag.partition("=")
        if not listed:
            raise InputError(f"--vary {flag}: expected KEY=A,B, such as pooling.order=2,3")
        [(key, typed)] = loading.from_flags([f"{key}=[{listed}]"]).items()
        values.setdefault(key, []).extend(typed.value)
    return [
        Row(name=", ".join(f"{key}={value}" for key, value in settings.items()), settings=settings)
        for settings in _combinations(values)
    ]


def _combinations(values: dict[str, list[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(values, chosen, strict=True)) for chosen in product(*values.values())]
