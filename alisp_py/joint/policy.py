"""A policy: named tables of values, with a record of the program that they belong to. Its file is plain JSON."""

from __future__ import annotations

import base64
import io
import json
import math
import os
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from alisp_py.atomic_write import write_whole
from alisp_py.diagnostics import ALispError
from alisp_py.joint.entry_text import without_negative_zeros
from alisp_py.joint.fingerprint import Fingerprint, Recorded
from alisp_py.joint.keys import TableName
from alisp_py.joint.networks import WIDTH, Network
from alisp_py.joint.schemes import Scheme
from alisp_py.language.compilation.open_constants import Plain

FORMAT, VERSION = "alisp-policy", 2
MAX_COUNT = 1 << 60

K = TypeVar("K")


class Table(NamedTuple):
    rows: list[str]
    values: NDArray[np.float64]
    counts: NDArray[np.int64]  # updates so far, which set the learning rate; negative for a frozen entry


@dataclass(repr=False, eq=False)
class Policy:
    """`origin` is the learner or the solver that made it. `memory` is what a learner needs to go on.

    A solution's tables set the annotations aside. `pooled` then has the annotated ones, which are only for transfer.
    """

    fingerprint: Fingerprint
    scheme: Scheme
    origin: str
    tables: dict[TableName, Table]
    steps: int = 0
    memory: dict[str, Any] = field(default_factory=dict)
    pooled: dict[TableName, Table] | None = None
    networks: dict[str, Network] = field(default_factory=dict)
    discount: float | None = None  # of the values, if it is known; it may be the learner's own, where none is declared

    @property
    def parameters(self) -> int:
        """The number of values stored."""
        return count_parameters(self.tables, self.networks)

    @property
    def constants(self) -> dict[str, Plain]:
        """The value of each `tune`, by its label: a number, or the Lisp text of any other element of a list."""
        return self.fingerprint.constants

    def __repr__(self) -> str:
        made = f"by {self.origin} in {self.steps:,} steps" if self.steps else f"by {self.origin}"
        return f"<policy of {self.parameters:,} values for {self.fingerprint.environment}, made {made}>"

    def save(self, path: str | os.PathLike[str]) -> None:
        write_whole(path, self.to_bytes())

    def to_bytes(self) -> bytes:
        definitions = {name: recorded._asdict() for name, recorded in self.fingerprint.definitions.items()}
        program = self.fingerprint._asdict() | {"definitions": definitions}
        document = {
            "format": FORMAT,
            "version": VERSION,
            "origin": self.origin,
            "steps": self.steps,
            "discount": self.discount,
            "scheme": self.scheme._asdict(),
            "constants": program.pop("constants"),
            "program": program,
            "tables": _listed(self.tables),
            "memory": self.memory,
        }
        if self.networks:
            document["networks"] = {name: network._asdict() for name, network in self.networks.items()}
        if self.pooled is not None:
            document["pooled"] = _listed(self.pooled)
        if not all(np.isfinite(table.values).all() for table in self.tables.values()):
            raise ALispError("the policy's values have overflowed", hints=["scale the rewards down"])
        return json.dumps(document, separators=(",", ":"), default=_encoded_array).encode() + b"\n"

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Policy:
        try:
            content = Path(path).read_bytes()
            document = json.loads(content, object_hook=_decoded_array)
        except OSError as error:
            raise ALispError(f"cannot read the policy {path}: {error.strerror}") from error
        except (ValueError, TypeError, EOFError, RecursionError, zlib.error) as error:
            began_well = FORMAT.encode() in content[:100]
            raise ALispError(f"{path} is {'a damaged or truncated' if began_well else 'not a'} policy file") from error
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise ALispError(f"{path} is not a policy file")
        try:
            if _typed(document["version"], int) > VERSION:
                raise ALispError(
                    f"the policy {path} has format version {document['version']}, newer than this release's {VERSION}",
                    hints=["upgrade ALisp for Python to open it"],
                )
            return _parse(document)
        except (LookupError, TypeError, ValueError, OverflowError) as error:
            raise ALispError(f"{path} is a damaged policy file: {type(error).__name__}: {error}") from error


def count_parameters(tables: dict[TableName, Table], networks: dict[str, Network]) -> int:
    return sum(len(table.rows) for table in tables.values()) + sum(each.parameters for each in networks.values())


def _encoded_array(array: NDArray[Any]) -> dict[str, str]:
    np.save(file := io.BytesIO(), array, allow_pickle=False)
    return {"npy": base64.b64encode(zlib.compress(file.getbuffer(), 1)).decode()}


def _decoded_array(found: dict[str, Any]) -> Any:
    if found.keys() != {"npy"}:
        return found
    return np.lib.format.read_array(io.BytesIO(zlib.decompress(base64.b64decode(found["npy"]))), allow_pickle=False)


def _listed(tables: dict[TableName, Table]) -> list[dict[str, Any]]:
    return [
        name._asdict() | {"rows": rows, "values": values.tolist(), "counts": counts.tolist()}
        for name, (rows, values, counts) in tables.items()
    ]


def _typed(value: Any, kind: type[K]) -> K:
    if type(value) is not kind:
        raise TypeError(f"expected {kind.__name__}, found {value!r:.40}")
    return value


def _list_of(values: Any, *kinds: type) -> list[Any]:
    if not set(map(type, _typed(values, list))) <= set(kinds):
        raise TypeError(f"expected a list of {kinds[0].__name__}")
    return values


def _parse(document: dict[str, Any]) -> Policy:
    program, constants = document["program"], _typed(document.get("constants", {}), dict)
    _list_of(list(constants.values()), float, int, str)
    fingerprint = Fingerprint(
        _typed(program["environment"], str),
        _typed(program["spaces"], str),
        float(program["discount"]),
        _list_of(program["actions"], str),
        _list_of(program["state"], str),
        {name: _parse_recorded(each) for name, each in _typed(program["definitions"], dict).items()},
        constants,
    )
    if not 0 <= _typed(document["steps"], int) < MAX_COUNT:
        raise ValueError("its number of steps is out of range")
    scheme = {"factored": False, "neural": False} | _typed(document["scheme"], dict)  # version 1 has neither
    return Policy(
        fingerprint,
        Scheme(**{name: _typed(scheme[name], bool) for name in Scheme._fields}),
        _typed(document["origin"], str),
        dict(map(_parse_table, _list_of(document["tables"], dict))),
        document["steps"],
        _typed(document["memory"], dict),
        dict(map(_parse_table, _list_of(document["pooled"], dict))) if "pooled" in document else None,
        {name: _parse_network(each) for name, each in _typed(document.get("networks", {}), dict).items()},
        None if document.get("discount") is None else float(document["discount"]),
    )


def _parse_recorded(entry: dict[str, Any]) -> Recorded:
    text, mentions, helpers = _typed(entry["text"], str), _list_of(entry["mentions"], str), entry.get("helpers")
    if helpers is not None:
        helpers = {name: _typed(checksum, str) for name, checksum in _typed(helpers, dict).items()}
    return Recorded(text, mentions, helpers)


def _parse_network(entry: dict[str, Any]) -> Network:
    inputs, outputs = _list_of(entry["inputs"], str), _list_of(entry["outputs"], str)
    shapes = {"mean": (len(inputs),), "scale": (len(inputs),), "first": (len(inputs) + 1, WIDTH)}
    shapes |= {"second": (WIDTH + 1, WIDTH), "last": (len(outputs), WIDTH + 1)}
    arrays = {name: np.asarray_chkfinite(_typed(entry[name], np.ndarray)) for name in shapes}
    if any(array.shape != shapes[name] or array.dtype.kind != "f" for name, array in arrays.items()):
        raise ValueError("the layers of a network do not fit together")
    if not 0 < _typed(entry["unit"], float) < math.inf:
        raise ValueError("the unit of a network is out of range")
    return Network(inputs, outputs, entry["unit"], **arrays)


def _parse_table(entry: dict[str, Any]) -> tuple[TableName, Table]:
    part, function, arguments = _list_of([entry["part"], entry["function"], entry["arguments"]], str)
    arguments = without_negative_zeros(arguments)
    machine = None if entry["machine"] is None else without_negative_zeros(_typed(entry["machine"], str))
    rows = list(map(without_negative_zeros, _list_of(entry["rows"], str)))
    values = np.array(_list_of(entry["values"], float, int), np.float64)
    counts = np.array(_list_of(entry["counts"], int), np.int64)
    if not (len(rows) == len(values) == len(counts) and np.isfinite(values).all() and (counts < MAX_COUNT).all()):
        raise ValueError(f"a table of `{function}` has rows without values, or values out of range")
    return TableName(part, function, _typed(entry["site"], int), arguments, machine), Table(rows, values, counts)
