"""Reading untrusted JSON into typed structs, with errors that say in plain words what is wrong.

msgspec checks the types and limits. The text itself goes through the standard library's parser,
because msgspec's lets a repeated key pass.
"""

import json
import re
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import MISSING, dataclass, fields, is_dataclass
from functools import cache
from itertools import islice
from typing import Annotated, Any, get_args, get_origin, get_type_hints

import msgspec
import numpy as np
from msgspec import Meta, inspect

from playground.errors import UserError

MAX_INTEGER = 2**53
Count = Annotated[int, Meta(ge=0, le=MAX_INTEGER)]
Positive = Annotated[int, Meta(ge=1, le=MAX_INTEGER)]
Finite = Annotated[float, Meta(ge=-sys.float_info.max, le=sys.float_info.max)]

_TYPE_NAMES: dict[type, str] = {
    inspect.StrType: "text",
    inspect.IntType: "a whole number",
    inspect.FloatType: "a number",
    inspect.BoolType: "true or false",
    inspect.ListType: "a list",
    inspect.VarTupleType: "a list",
}


class CorruptFileError(UserError):
    """Something in a file breaks the format. The message is a sentence that says what."""


class StrictStruct(msgspec.Struct, forbid_unknown_fields=True):
    """A JSON object that refuses unknown keys: a misspelt one would silently change a project."""


@dataclass(frozen=True)
class JsonLocation:
    """A file's name and a path in its JSON, such as "graph.nodes[3].id". `/` extends the path."""

    file: str
    path: str = ""

    def __truediv__(self, key: str | int) -> "JsonLocation":
        step = f".{key}" if str(key).isidentifier() else f"[{key!r:.40}]"
        return JsonLocation(self.file, (self.path + step).removeprefix("."))

    def error(self, complaint: str) -> CorruptFileError:
        """Make an error whose sentence has this location as its subject."""
        subject = f"In {self.file}, {self.path}" if self.path else self.file
        return CorruptFileError(f"{subject} {complaint}")

    @contextmanager
    def checking(self) -> Iterator[None]:
        """Report a `UserError` from the model's own checks as an error at this location."""
        try:
            yield
        except UserError as error:
            raise self.error(f"is not valid: {error}") from None


def dumps(value: object, **options: Any) -> str:
    """Write structs as JSON, with the options of `json.dumps`. NumPy's scalars are allowed."""
    return json.dumps(msgspec.to_builtins(value, enc_hook=np.generic.item), **options)


def loads(content: bytes, schema: Any, location: JsonLocation) -> Any:
    """Parse a JSON file and convert it to the type `schema`. Raises `CorruptFileError`."""
    try:
        value = json.loads(content, object_pairs_hook=_refuse_repeated_keys)
        # JSON can spell half a surrogate pair, which could be neither shown nor saved.
        json.dumps(value, ensure_ascii=False).encode()
    except RecursionError:
        raise location.error("is nested too deeply.") from None
    except ValueError as error:
        raise location.error(f"is not valid JSON ({error}).") from None
    return convert(value, schema, location)


def _refuse_repeated_keys(pairs: list[tuple[str, object]]) -> dict[str, object]:
    if len(members := dict(pairs)) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {key!r:.40} appears twice in one object")
    return members


def convert(value: object, schema: Any, location: JsonLocation) -> Any:
    """Convert parsed JSON to the type `schema`. Raises `CorruptFileError`."""
    try:
        return msgspec.convert(value, schema)
    except msgspec.ValidationError as error:
        # A message ends with the path, unless that is empty: "… - at `$.graph.nodes[3]`".
        path = re.findall(r"\w+", str(error).partition(" - at `$")[2])
        raise _explain(value, inspect.type_info(schema), path, location) from None


def _explain(value: Any, schema: Any, path: list[str], location: JsonLocation) -> CorruptFileError:
    """Follow the path of a validation error, and say what the schema wants at the end of it."""
    options: Any = schema.types if isinstance(schema, inspect.UnionType) else [schema]
    schema = options[0]
    if isinstance(schema, inspect.StructType) and isinstance(value, dict):
        if tag := schema.tag_field:
            if tag not in value:
                return location.error(f"has no {tag!r}.")
            if value[tag] not in (tags := [option.tag for option in options]):
                return _mismatch("one of " + ", ".join(tags), value[tag], location / tag)
            schema = options[tags.index(value[tag])]
        types = {field.name: field.type for field in schema.fields}
        if schema.forbid_unknown_fields and (unknown := value.keys() - {tag, *types}):
            return location.error(f"has an unknown key, {min(unknown)!r:.40}.")
        if path:
            return _explain(value[path[0]], types[path[0]], path[1:], location / path[0])
        missing = [x.name for x in schema.fields if x.required and x.name not in value]
        return location.error(f"has no {missing[0]!r}.")
    if path and isinstance(value, list):
        index = int(path[0])
        return _explain(value[index], schema.item_type, path[1:], location / index)
    return _mismatch(_describe_expected(schema, value), value, location)


def _describe_expected(schema: Any, value: object) -> str:
    """Describe the schema's limits if the value is of the right type, and otherwise its type."""
    match schema, value:
        case inspect.EnumType(), _:
            return "one of " + ", ".join(member.value for member in schema.cls)
        case inspect.IntType() | inspect.FloatType(), bool():
            pass
        case inspect.FloatType(le=sys.float_info.max), int() | float():
            return "a finite number" if schema.ge else "a finite number that is not negative"
        case (inspect.IntType(), int()) | (inspect.FloatType(), int() | float()) if schema.le:
            return f"from {schema.ge:,} to {schema.le:,}"
        case (inspect.StrType(), str()) | (inspect.ListType(), list()):
            unit = "characters" if isinstance(value, str) else "items"
            return f"{schema.min_length or 0} to {schema.max_length:,} {unit} long"
    return _TYPE_NAMES.get(type(schema), "an object")


def _mismatch(expected: str, value: object, location: JsonLocation) -> CorruptFileError:
    # Only the start is encoded, since the value may be huge or nested almost too deeply to parse.
    start = "".join(islice(json.JSONEncoder(ensure_ascii=False).iterencode(value), 40))
    return location.error(f"must be {expected}, not {start:.40}.")


@cache
def strict_schema(kind: Any) -> Any:
    """Derive a schema from a dataclass, for which msgspec itself would allow any key or number."""
    if get_origin(kind) is tuple:
        return tuple[strict_schema(get_args(kind)[0]), ...]  # type: ignore[misc]
    if not (isinstance(kind, type) and is_dataclass(kind)):
        return {int: Count, float: Finite}.get(kind, kind)
    hints = get_type_hints(kind)
    members = [
        (x.name, strict_schema(hints[x.name]), msgspec.NODEFAULT if x.default is MISSING else None)
        for x in fields(kind)
    ]
    return msgspec.defstruct(kind.__name__, members, bases=(StrictStruct,), kw_only=True)
