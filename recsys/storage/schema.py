"""Frozen dataclasses to and from named entries, field by field, as their annotations say.

An entry that is lacking takes its field's default, so a new field with a default needs no new
format of the model file. Any other change does, with a step in `model/upgrades.py`.
"""

from dataclasses import fields, is_dataclass
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

from scipy.sparse import csr_array

Entries = dict[str, Any]
"""Arrays and plain JSON values, by dotted name."""
_SPARSE = ("data", "indices", "indptr", "shape")


def written(value: Any, name: str) -> Entries:
    """The entries of a value, under dotted names that start with its own."""
    if isinstance(value, csr_array):
        parts = {key: getattr(value, key) for key in _SPARSE}
    elif is_dataclass(value):
        parts = {field.name: getattr(value, field.name) for field in fields(value)}
    elif isinstance(value, tuple) and any(map(is_dataclass, value)):
        parts = {str(at): each for at, each in enumerate(value)}
    else:
        return {name: value}
    return {
        key: entry
        for part, each in parts.items()
        for key, entry in written(each, f"{name}.{part}").items()
    }


def read(kind: Any, entries: Entries, name: str) -> Any:
    """The value that was written under a name, given its annotation."""
    if name in entries:
        return tuple(entries[name]) if isinstance(entries[name], list) else entries[name]
    kind = get_args(kind)[0] if isinstance(kind, UnionType) else kind
    if kind is csr_array:
        *cells, shape = (entries[f"{name}.{key}"] for key in _SPARSE)
        return csr_array(tuple(cells), tuple(shape))
    if get_origin(kind) is tuple:
        count = len(_inside(entries, f"{name}."))
        return tuple(read(get_args(kind)[0], entries, f"{name}.{at}") for at in range(count))
    return kind(**read_fields(get_type_hints(kind), entries, f"{name}."))


def read_fields(kinds: dict[str, Any], entries: Entries, prefix: str) -> dict[str, Any]:
    """Those of some annotated fields that have entries under a prefix."""
    present = _inside(entries, prefix) & kinds.keys()
    return {name: read(kinds[name], entries, prefix + name) for name in present}


def _inside(entries: Entries, prefix: str) -> set[str]:
    return {key.removeprefix(prefix).split(".")[0] for key in entries if key.startswith(prefix)}
