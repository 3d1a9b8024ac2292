"""The Python objects that pass for a Futhark record or tuple."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any


def is_tuple(names: Sequence[str]) -> bool:
    return len(names) != 1 and set(names) == {str(number) for number in range(len(names))}


def fields_of(value: Any, names: Sequence[str], numbered: bool, type_name: str) -> list[Any]:
    """A value for each name. A tuple's fields are taken in order, whatever the object calls them."""
    given = _by_name(value)
    if numbered and not isinstance(value, Mapping) and (given is not None or isinstance(value, tuple | list)):
        items = list(value if given is None else given.values())
        if len(items) != len(names):
            raise TypeError(f"expected {type_name}, got a {type(value).__name__} of {len(items)}")
        return [items[int(name)] for name in names]
    if given is None:
        raise TypeError(f"expected {type_name} as a {'tuple' if numbered else 'dict'}, got {type(value).__name__}")
    if set(given) != set(names):
        raise TypeError(f"expected the fields {list(names)} of {type_name}, got {list(given)}")
    return [given[name] for name in names]


def _by_name(value: Any) -> Mapping[str, Any] | None:
    if isinstance(value, Mapping):
        return value
    if isinstance(value, tuple | list):
        return dict(zip(value._fields, value, strict=True)) if hasattr(value, "_fields") else None
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    names = getattr(getattr(value, "dtype", None), "names", None)
    return None if names is None else {name: value[name] for name in names}
