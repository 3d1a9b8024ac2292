"""Futhark's compound values. Its C API calls them all opaque, and the manifest says which can be taken apart."""

from __future__ import annotations

import operator
from collections.abc import Mapping, Sequence
from typing import Any

from . import _native, _pickles
from ._context import Context, Origin
from ._native import Donation, Handle
from ._records import fields_of, is_tuple

_UNIT_NAMES = ("()", "{}")
_STORED_UNIT = b"b\x02\x00bool\x01"  # older releases have no other way to make ()


def donate(value: object) -> Donation:
    """Lets an entry point that consumes this argument overwrite it. Its contents are then undefined."""
    return value if isinstance(value, Donation) else Donation(value)


class Variant:
    """A value of a sum type: `#rect 1 2` is `Variant("rect", 1, 2)`."""

    __slots__ = __match_args__ = ("name", "payload")

    def __init__(self, name: str, *payload: Any) -> None:
        self.name = name
        self.payload = payload

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Variant) and (self.name, self.payload) == (other.name, other.payload)

    def __hash__(self) -> int:
        return hash((self.name, self.payload))

    def __reduce__(self) -> tuple[object, ...]:
        return _pickles.reduce("variant", None, self.name, *self.payload)

    def __repr__(self) -> str:
        return f"Variant({', '.join(map(repr, (self.name, *self.payload)))})"


class Opaque:
    """A value that stays in its program: one of an abstract type, or an array of compound values."""

    def __init__(self, name: str, held: tuple[Codec, Handle] | bytes, origin: Origin | None = None) -> None:
        """One that was unpickled has an origin, and is bytes until a program first takes it."""
        self._name = name
        self._held = held
        self._origin = origin

    def __repr__(self) -> str:
        is_shown = not isinstance(self._held, bytes) and isinstance(self._held[0], RecordArrayCodec)
        return f"<futhark_rt.Opaque {self._name}{f': {self.unzip()!r}' if is_shown else ''}>"

    def __reduce__(self) -> tuple[object, ...]:
        origin = self._origin or self._open()[0].context.origin(self._name)
        return _pickles.reduce("opaque", origin, self._name, self._stored())

    def __eq__(self, other: object) -> bool:
        if other is self or other is None:
            return other is self
        raise TypeError(f"{self._name} is opaque, and cannot be compared")

    __hash__ = object.__hash__

    def __bool__(self) -> bool:
        return not isinstance(self._open()[0], ArrayCodec) or len(self) > 0

    def __len__(self) -> int:
        codec, handle = self._as_array()
        return codec.shape(handle)[0]

    def __getitem__(self, index: int | tuple[int, ...]) -> Any:
        """One element of an array, given an index for each dimension."""
        codec, handle = self._as_array()
        return codec.element(handle, index if isinstance(index, tuple) else (index,))

    @property
    def shape(self) -> tuple[int, ...]:
        codec, handle = self._open()
        if not isinstance(codec, ArrayCodec):
            raise AttributeError(f"{self._name} is not an array")
        return codec.shape(handle)

    def unzip(self) -> Any:
        """An array of tuples or records, as a tuple or a dict of arrays."""
        codec, handle = self._open()
        if not isinstance(codec, RecordArrayCodec):
            raise TypeError(f"{self._name} is not an array of tuples or records")
        return codec.fields.take_apart(handle)

    def _as_array(self) -> tuple[ArrayCodec, Handle]:
        codec, handle = self._open()
        if not isinstance(codec, ArrayCodec):
            raise TypeError(f"{self._name} is not an array")
        return codec, handle

    def _stored(self) -> bytes:
        held = self._held
        return held if isinstance(held, bytes) else held[0].store(held[1])

    def _open(self) -> tuple[Codec, Handle]:
        held = self._held
        if not isinstance(held, bytes):
            return held
        assert self._origin is not None
        context = self._origin.start_any()
        if not self._origin.suits(context, self._name):
            raise _native.Error(f"{self._name} of {context.recipe.path} has changed since this was pickled")
        codec = Types(context).codec(self._name)
        return codec, self._handle_for(codec, False)

    def _handle_for(self, codec: Codec, consumed: bool) -> Handle:
        held = self._held
        if codec.name != self._name:
            raise TypeError(f"expected {codec.name}, got {self._name}")
        if not isinstance(held, bytes) and held[0].context is codec.context:
            if not consumed:
                return held[1]
        elif self._origin is None:
            raise TypeError(f"the {self._name} belongs to another program")
        elif not self._origin.suits(codec.context, self._name):
            raise TypeError(f"the {self._name} belongs to another program, or to this one before its type changed")
        handle = codec.restore(self._stored())
        if not consumed:
            self._held = codec, handle
        return handle


def _restore(origin: Origin, name: str, stored: bytes) -> Opaque:
    return Opaque(name, stored, origin)


_pickles.readers |= {"opaque": _restore, "variant": Variant}


class Types:
    """Makes each of a program's types once. They do not refer back to this, so a program is freed promptly."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self._made: dict[str, _native.Type] = {}

    def __getitem__(self, name: str) -> _native.Type:
        if name not in self._made:
            self._made[name] = self._make(name)
        return self._made[name]

    def _make(self, name: str) -> _native.Type:
        entry = self.context.manifest["types"].get(name)
        if entry is None:
            return _native.Type.scalar(name)
        if entry["kind"] == "array":
            return self.context.library.array_type(name, entry["elemtype"], entry["rank"], entry["ops"])
        return self.context.library.opaque_type(name, entry["ops"]["free"], self.codec(name))

    def codec(self, name: str) -> Codec:
        entry = self.context.manifest["types"][name]
        kinds = {"record": RecordCodec, "sum": SumCodec, "record_array": RecordArrayCodec, "opaque_array": ArrayCodec}
        for key, kind in kinds.items():
            if key in entry:
                return kind(self, name, entry[key])
        return Codec(self, name, {})

    def operation(
        self, symbol: str, results: Sequence[_native.Type], parameters: Sequence[tuple[str, _native.Type, bool]]
    ) -> _native.Function:
        return self.context.library.function("", symbol, results, parameters, ())


class Codec:
    """Turns Python's objects into values of one type, and back. This base handles a type with no known parts."""

    def __init__(self, types: Types, name: str, parts: Mapping[str, Any]) -> None:
        self.context = types.context
        self.name = name
        self._ops = self.context.manifest["types"][name]["ops"]
        # The same type, crossing as a bare handle.
        self.bare = self.context.library.opaque_type(name, self._ops["free"], _Bare)

    def store(self, handle: Handle) -> bytes:
        return handle.store(self._ops["store"])

    def restore(self, stored: bytes) -> Handle:
        return self.context.library.restore(self.bare, self._ops["restore"], stored)

    def encode(self, value: object, consumed: bool) -> Handle:
        """With `consumed`, the result shares no memory with `value`, unless that is donated."""
        bare = value.value if isinstance(value, Donation) else value
        if isinstance(bare, Opaque):  # copied even if donated, since its parts may be the program's constants
            return bare._handle_for(self, consumed)
        return self.build(value if isinstance(self, RecordCodec | RecordArrayCodec) else bare, consumed)

    def build(self, value: object, consumed: bool) -> Handle:
        if self.name in _UNIT_NAMES and isinstance(value, tuple | dict) and not value:
            return self.restore(_STORED_UNIT)
        raise TypeError(f"expected {self.name}, which only the program can make, got {type(value).__name__}")

    def decode(self, handle: Handle) -> object:
        return () if self.name in _UNIT_NAMES else Opaque(self.name, (self, handle))


class _Bare:
    @staticmethod
    def encode(handle: Handle, consumed: bool) -> Handle:
        return handle

    @staticmethod
    def decode(handle: Handle) -> Handle:
        return handle


def _constructors(types: Types, symbol: str, whole: _native.Type, parts: Mapping[str, str]) -> list[_native.Function]:
    """One that borrows the parts and one that copies them, to be indexed by whether the whole is consumed."""
    return [
        types.operation(symbol, [whole], [(label, types[name], consumed) for label, name in parts.items()])
        for consumed in (False, True)
    ]


class _Fields:
    """A record as a dict, or as a tuple if its fields are numbered."""

    def __init__(self, types: Types, codec: Codec, fields: Sequence[Mapping[str, str]], new: str) -> None:
        self._type = codec.name
        self._names = [field["name"] for field in fields]
        self._is_tuple = is_tuple(self._names)
        self._new = _constructors(types, new, codec.bare, {f"field {f['name']}": f["type"] for f in fields})
        self._project = {
            field["name"]: types.operation(field["project"], [types[field["type"]]], [("", codec.bare, False)])
            for field in fields
        }

    def put_together(self, value: object, consumed: bool) -> Handle:
        is_donated = isinstance(value, Donation)
        fields = fields_of(
            value.value if isinstance(value, Donation) else value, self._names, self._is_tuple, self._type
        )
        handle: Handle = self._new[consumed](*(map(donate, fields) if is_donated else fields))
        return handle

    def take_apart(self, handle: Handle) -> object:
        if self._is_tuple:
            return tuple(self._project[str(number)](handle) for number in range(len(self._names)))
        return {name: project(handle) for name, project in self._project.items()}


class RecordCodec(Codec):
    def __init__(self, types: Types, name: str, parts: Mapping[str, Any]) -> None:
        super().__init__(types, name, parts)
        self._fields = _Fields(types, self, parts["fields"], parts["new"])

    def build(self, value: object, consumed: bool) -> Handle:
        return self._fields.put_together(value, consumed)

    def decode(self, handle: Handle) -> object:
        return self._fields.take_apart(handle)


class SumCodec(Codec):
    def __init__(self, types: Types, name: str, parts: Mapping[str, Any]) -> None:
        super().__init__(types, name, parts)
        self._variant = parts["variant"]
        self._construct = {}
        self._destruct = []
        for variant in parts["variants"]:
            tag, payload = variant["name"], variant["payload"]
            labelled = {f"value {number} of #{tag}": part for number, part in enumerate(payload)}
            self._construct[tag] = len(payload), _constructors(types, variant["construct"], self.bare, labelled)
            destruct = types.operation(variant["destruct"], [types[part] for part in payload], [("", self.bare, False)])
            self._destruct.append((tag, len(payload), destruct))

    def build(self, value: object, consumed: bool) -> Handle:
        if not isinstance(value, Variant):
            raise TypeError(f"expected {self.name} as a futhark_rt.Variant, got {type(value).__name__}")
        if value.name not in self._construct:
            raise ValueError(f"{self.name} has the variants {list(self._construct)}, not {value.name!r}")
        count, construct = self._construct[value.name]
        if len(value.payload) != count:
            raise TypeError(f"#{value.name} has a payload of {count}, got {len(value.payload)}")
        handle: Handle = construct[consumed](*value.payload)
        return handle

    def decode(self, handle: Handle) -> object:
        tag, count, destruct = self._destruct[handle.variant(self._variant)]
        payload = destruct(handle)
        return Variant(tag, payload) if count == 1 else Variant(tag, *payload)


class ArrayCodec(Codec):
    def __init__(self, types: Types, name: str, parts: Mapping[str, Any]) -> None:
        super().__init__(types, name, parts)
        self._shape = parts["shape"]
        self._rank = parts["rank"]
        indices = [("index", types["i64"], False)] * self._rank
        self._index = types.operation(parts["index"], [types[parts["elemtype"]]], [("", self.bare, False), *indices])

    def shape(self, handle: Handle) -> tuple[int, ...]:
        return tuple(handle.shape(self._shape, self._rank))

    def element(self, handle: Handle, index: tuple[int, ...]) -> object:
        shape = self.shape(handle)
        if len(index) != self._rank:
            raise TypeError(f"{self.name} takes an index for each of its {self._rank} dimensions")
        pairs = list(zip(map(operator.index, index), shape, strict=True))
        if not all(-extent <= at < extent for at, extent in pairs):
            raise IndexError(f"index {index} is outside the shape {shape}")
        return self._index(handle, *(at % extent for at, extent in pairs))


class RecordArrayCodec(ArrayCodec):
    def __init__(self, types: Types, name: str, parts: Mapping[str, Any]) -> None:
        super().__init__(types, name, parts)
        self.fields = _Fields(types, self, parts["fields"], parts["zip"])

    def build(self, value: object, consumed: bool) -> Handle:
        # A list of n pairs would pass for a pair of arrays whenever n is 2.
        if isinstance(value.value if isinstance(value, Donation) else value, list):
            raise TypeError(f"expected {self.name} as a tuple or a dict with an array for each field, got list")
        return self.fields.put_together(value, consumed)
