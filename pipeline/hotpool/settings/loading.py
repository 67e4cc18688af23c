"""Settings from presets, files and `KEY=VALUE` flags, each remembering where it was typed."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from pydantic import ValidationError
from pydantic.fields import FieldInfo

from hotpool import disk
from hotpool.bundled import PRESETS
from hotpool.errors import InputError
from hotpool.settings import Settings
from hotpool.settings.section import Section

# The suffixes of the manifests that format version 1 read.
_TABLES = (".csv", ".tsv", ".txt")
# Keys of a configuration file that say what to run, rather than how.
RUN_KEYS = ("input", "out", "cache", "preset")
# Names, which may look like numbers: the folder `1.10` is not `1.1`.
NAME_KEYS = (
    *("input", "out", "cache", "reading.sheet", "hub.models", "hub.light"),
    *("cluster.partition", "cluster.gpu_partition", "cluster.account"),
)
LARGEST_FILE_BYTES = 1 << 20


class Typed(NamedTuple):
    value: Any
    place: str


# By dotted key. In `preset | flags`, the values on the right win.
TypedSettings = dict[str, Typed]


class _Loader(yaml.SafeLoader):
    """Leaves as text what YAML would take for octal, base 60 or a date, such as `0123`."""

    def whole_number(self, node: yaml.ScalarNode) -> int | str:
        is_plain = re.fullmatch(r"[-+]?(0+[0-7]?|0[bx].+|[1-9][\d_]*)", node.value)
        return self.construct_yaml_int(node) if is_plain else node.value


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.whole_number)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


def fields(section: type[Section] = Settings, prefix: str = "") -> dict[str, FieldInfo]:
    """Every setting, by dotted key."""
    found = {}
    for name, field in section.model_fields.items():
        if isinstance(field.default, Section):
            found.update(fields(type(field.default), f"{prefix}{name}."))
        else:
            found[prefix + name] = field
    return found


def from_file(path: Path) -> TypedSettings:
    """A YAML or JSON file."""
    root = compose(path)
    if root is not None and not isinstance(root, yaml.MappingNode):
        raise InputError(f"{path}, line {root.start_mark.line + 1}: expected `key: value`")
    if root is None:
        return {}
    keep_names(root)
    typed = _collect(_walk_nodes(root, "", path))
    is_of_manifest = "input" in typed and str(typed["input"].value).lower().endswith(_TABLES)
    if is_of_manifest and path.read_bytes().startswith(b"# hotpool format version 1\n"):
        # A run of format version 1 wrote this file, and read only the manifest's basic columns.
        return from_mapping({"reading.columns": "basic"}, str(path)) | typed
    return typed


def keep_names(
    node: yaml.Node, path: tuple[str, ...] = (), keys: Collection[str] = NAME_KEYS
) -> None:
    """Mark as text the numbers under these keys. `path` leads to the node, if it is no root."""
    if isinstance(node, yaml.MappingNode) and len(path) < 2:
        for key, value in node.value:
            keep_names(value, (*path, str(key.value)), keys)
    elif _plain_key(".".join(path)) in keys:
        for item in node.value if isinstance(node, yaml.SequenceNode) else [node]:
            if item.tag.endswith((":int", ":float")):
                item.tag = "tag:yaml.org,2002:str"


def construct(node: yaml.Node) -> Any:
    return _Loader("").construct_document(node)


def compose(path: Path) -> yaml.Node | None:
    """A YAML file as nodes, which know their lines and can be constructed."""
    try:
        if path.stat().st_size > LARGEST_FILE_BYTES:
            raise InputError(f"{path}: larger than 1 MiB, so not a configuration")
        root: yaml.Node | None = yaml.compose(_text(path), yaml.SafeLoader)
        if root is not None:
            # This also expands merge keys.
            construct(root)
        return root
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text (save it as UTF-8)") from error
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{path}, line {line}: not valid YAML: {error.problem}") from error
    except yaml.YAMLError as error:
        raise InputError(f"{path}: not valid YAML: {error}") from error


def repeated_keys(path: Path) -> Iterator[str]:
    """Warnings about a file that `compose` takes, since YAML keeps only a key's last value."""
    # The nodes of `compose` also have the keys that `<<` merged in, which others may override.
    nodes, seen = [yaml.compose(_text(path), yaml.SafeLoader)], set()
    for node in nodes:
        if id(node) not in seen and isinstance(node, yaml.CollectionNode):
            seen.add(id(node))
            is_mapping, lines = isinstance(node, yaml.MappingNode), dict[str, int]()
            nodes += [value for _, value in node.value] if is_mapping else node.value
            for key, _ in node.value if is_mapping else ():
                name, line = _plain_key(str(key.value)), key.start_mark.line + 1
                if name in lines and name != "<<":
                    yield f"{path}, line {line}: {name} replaces all of that in line {lines[name]}."
                lines[name] = line


def _text(path: Path) -> str:
    """The file's text, with a JSON file's tabs expanded, since YAML may not be indented by tabs."""
    text = path.read_text("utf-8-sig")
    return text.expandtabs() if path.suffix.lower() == ".json" else text


def from_mapping(values: Mapping[str, Any], place: str) -> TypedSettings:
    """Nested or dotted keys."""
    return _collect(_walk_mapping(values, "", place))


def from_flags(assignments: Iterable[str]) -> TypedSettings:
    given: TypedSettings = {}
    for assignment in assignments:
        place = f"--set {assignment}"
        key, equals, text = assignment.partition("=")
        if not equals:
            raise InputError(f"{place}: expected KEY=VALUE, such as pooling.order=3")
        try:
            if node := yaml.compose(text, yaml.SafeLoader):
                keep_names(node, (key,))
            given |= from_mapping({key: node and construct(node)}, place)
        except yaml.YAMLError as error:
            raise InputError(f"{place}: cannot read the value (lists look like [a,b])") from error
    return given


def preset_names() -> list[str]:
    return sorted(path.stem for path in disk.matching(PRESETS, "*.yaml"))


def from_preset(name: str) -> TypedSettings:
    """A preset, on top of the one that its own `preset` key names."""
    if name.lower() not in preset_names():
        raise InputError(f"no preset {name!r} (there are {', '.join(preset_names())})")
    given = from_file(PRESETS / f"{name.lower()}.yaml")
    parent = given.pop("preset", None)
    return from_preset(parent.value) | given if parent else given


def nested(values: Mapping[str, Any]) -> dict[str, Any]:
    """From dotted keys to a mapping for each section."""
    found: dict[str, Any] = {}
    for key, value in values.items():
        section, _, name = key.rpartition(".")
        (found.setdefault(section, {}) if section else found)[name] = value
    return found


def validate(given: TypedSettings) -> Settings:
    values = {key: typed.value for key, typed in given.items() if key not in RUN_KEYS}
    try:
        return Settings.model_validate(nested(values))
    except ValidationError as error:
        causes: dict[str, list[str]] = {}
        for problem in error.errors():
            key = ".".join(map(str, problem["loc"][:2]))
            typed = given.get(key)
            subject = f"{typed.place}: {key} is {typed.value!r}" if typed else key or "settings"
            cause = problem["msg"].removeprefix("Value error, ")
            if problem["type"] == "string_type" and isinstance(problem["input"], bool):
                cause += ". YAML reads no, on and the like as False or True, unless in quotes"
            causes.setdefault(subject, []).append(cause)
        lines = [f"{subject}: {'; or '.join(found)}" for subject, found in causes.items()]
        raise InputError("\n".join(lines)) from error


def changed(settings: Settings, values: Mapping[str, Any], place: str) -> Settings:
    """The same settings, but for these values."""
    given = from_mapping(settings.model_dump(), place) | from_mapping(values, place)
    try:
        return validate(given)
    except InputError as error:
        # A fault of several settings together has no one key whose place it could give.
        raise InputError(f"{place}: {str(error).removeprefix(f'{place}: ')}") from error


def _plain_key(typed: str) -> str:
    return typed.strip().lower().replace("-", "_")


def _collect(entries: Iterable[tuple[str, Typed]]) -> TypedSettings:
    known = [*fields(), *RUN_KEYS]
    given: TypedSettings = {}
    for typed_key, typed in entries:
        key = _plain_key(typed_key)
        if key not in known:
            if members := [k for k in known if k.startswith(f"{key}.")]:
                if typed.value is None:
                    continue
                raise InputError(f"{typed.place}: {key} is a group; set {', '.join(members)}")
            misplaced = [k for k in known if k.endswith(f".{key.rpartition('.')[2]}")]
            nearest = get_close_matches(key, known, 1, 0.8) or misplaced
            nearest = nearest or get_close_matches(key, known, 1, 0)
            raise InputError(
                f"{typed.place}: no setting {typed_key!r} (did you mean {' or '.join(nearest)}?)"
            )
        if key in given and given[key].value != typed.value:
            raise InputError(f"{typed.place}: {key} is already set at {given[key].place}")
        given[key] = typed
    return given


def _walk_mapping(
    values: Mapping[str, Any], prefix: str, place: str
) -> Iterator[tuple[str, Typed]]:
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from _walk_mapping(value, f"{prefix}{key}.", place)
        else:
            yield f"{prefix}{key}", Typed(value, place)


def _walk_nodes(node: yaml.MappingNode, prefix: str, path: Path) -> Iterator[tuple[str, Typed]]:
    for key, value in node.value:
        # Settings nest one level deep, and stopping there also stops a mapping that holds itself.
        if isinstance(value, yaml.MappingNode) and not prefix:
            yield from _walk_nodes(value, f"{key.value}.", path)
        else:
            built = construct(value)
            yield f"{prefix}{key.value}", Typed(built, f"{path}, line {key.start_mark.line + 1}")
