"""The neural learner's memory in a policy: its weights with Adam's moments, its outlines and its replay memory.

Outlines are added again in their old order, so every number in the replay memory means what it did.
"""

from __future__ import annotations

import json
from typing import Any

import numpy as np

from alisp_py.learning.graph import Option
from alisp_py.learning.kernel.layout import NONE, Records
from alisp_py.learning.neural.graph import NeuralGraph, Output
from alisp_py.learning.neural.layout import Replay
from alisp_py.learning.outlines import Shape


def remember(graph: NeuralGraph, replay: Replay) -> dict[str, Any]:
    weights, progress = graph.weights, replay.progress[0]
    weights.make_room()
    names = {"networks": weights.listed_names(), "shapes": graph.shapes.items, "outlines": list(graph.outlines)}
    return {
        "names": np.frombuffer(json.dumps(names).encode(), np.uint8),
        "weights": weights.array.copy(),
        "networks": _columns(weights.networks),
        "inputs": _columns(weights.inputs),
        "progress": _columns(replay.progress),
        "transitions": _columns(replay.transitions[: progress["transitions"]]),
        "numbers": replay.numbers[: progress["numbers"]].copy(),
        "levels": replay.levels[: progress["depth"] + 1].copy(),
    }


def recall(graph: NeuralGraph, replay: Replay, saved: dict[str, Any]) -> None:
    """A damaged memory raises one of Python's own errors. Compiled code trusts its indexes, so all are checked."""
    weights, names = graph.weights, json.loads(bytes(saved["names"]))
    weights.make_room()
    weights.array[:] = np.asarray_chkfinite(saved["weights"]).reshape(weights.array.shape)
    _fill(weights.inputs, saved["inputs"])
    _fill(weights.networks, {name: saved["networks"][name] for name in ("seen", "updates", "unit")})
    for options, outputs in names["shapes"]:
        by_option = tuple(tuple(Output(*each) for each in listed) for listed in outputs)
        shape = Shape(tuple(Option(*each) for each in options), by_option)
        _check_shape(graph, shape)
        graph.shapes(shape)
    for shapes in names["outlines"]:
        graph.add_outline(tuple(shapes))
    _fill(replay.progress, saved["progress"])
    progress = replay.progress[0]
    _require(0 <= progress["oldest"] <= progress["transitions"] and min(progress["numbers"], progress["steps"]) >= 0)
    _require(0 <= progress["depth"] < len(replay.levels) and (weights.networks["unit"] > 0).all())
    _fill(transitions := replay.transitions[: progress["transitions"]], saved["transitions"])
    if "steps" not in saved["transitions"]:  # an older file has their discounts in place of them
        discounts = np.clip([*saved["transitions"]["discount"], progress["discount"]], 1e-38, None)
        transitions["steps"] = np.rint(np.log(discounts[:-1]) / np.log(discounts[-1]))
    replay.numbers[: progress["numbers"]] = np.asarray_chkfinite(saved["numbers"])
    replay.levels[: progress["depth"] + 1] = saved["levels"]
    outlines, ended = graph.network_arrays.outlines[:-1], transitions["next_outline"] == NONE
    _require(_within(transitions["outline"], len(outlines)) and _within(transitions["menu"], len(graph.menu_list)))
    _require(_within(transitions["index"], graph.menus["count"][transitions["menu"]]))
    _require(_within(transitions["next_outline"][~ended], len(outlines)))
    _require(_within(transitions["next_place"][~ended], outlines["places"][transitions["next_outline"][~ended]]))


def _check_shape(graph: NeuralGraph, shape: Shape) -> None:
    _require(len(shape.options) == len(shape.names))
    for index, (option, outputs) in enumerate(zip(shape.options, shape.names, strict=True)):
        _require(-2 <= option.callee < len(graph.shapes.items) and NONE <= option.gate < max(index, 1))
        _require(not option.is_gate or option.callee >= 0)
        for each in outputs:
            rows = len(graph.weights.output_names[each.network].items)
            _require(each.network >= 0 and 0 <= each.part < graph.parts and _within([each.own, each.shared], rows))


def _columns(records: Records) -> dict[str, Records]:
    """Columns compress far better than records."""
    return {name: records[name].copy() for name in records.dtype.names or ()}


def _fill(records: Records, columns: dict[str, Any]) -> None:
    for name in columns.keys() & set(records.dtype.names or ()):
        records[name] = np.asarray_chkfinite(columns[name]).reshape(records[name].shape)


def _within(indexes: Any, lengths: Any) -> bool:
    return bool(np.all((np.asarray(indexes) >= 0) & (np.asarray(indexes) < lengths)))


def _require(holds: Any) -> None:
    if not holds:
        raise ValueError("a number in the replay memory is out of range")
