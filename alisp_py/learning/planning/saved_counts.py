"""The counts as plain arrays, for a policy's memory, and back.

They name menus by their shapes alone, so they hold in any process. The program's own menus find them again
by having the same shape.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from alisp_py.learning.graph import Graph, Option
from alisp_py.learning.kernel import layout
from alisp_py.learning.kernel.layout import DONE, EXIT, NONE, STATE_ROW, TERMINAL, Records
from alisp_py.learning.run import Run
from alisp_py.learning.tabular import records

_FIELDS = {
    "options": ("callee", "gate", "is_gate", "dropped", "has_no_choice", "sees_beyond", "takes_total"),
    "addresses": ("table", "row"),
    "situations": ("menu", "row", "exit", "before", "after", "novelty", "inner_novelty", "noise"),
    "slots": (
        "samples",
        "weight",
        "rewards",
        "squared_rewards",
        "pseudo_rewards",
        "expected",
        "overestimate",
        "novelty",
        "inner_novelty",
        "is_recent",
    ),
    "edges": ("slot", "successor", "sole_action", "weight", "discount"),
}
_OPTIONAL = {"expected", "has_no_choice", "overestimate", "sole_action"}  # a file may lack these, which are then 0
_DTYPES = layout.OPTION, layout.NAME, layout.SITUATION, layout.SLOT, layout.EDGE


def saved_counts(graph: Graph) -> dict[str, Any]:
    arrays = {name: graph.used(name) for name in ("situations", "slots", "edges")}
    shapes = np.unique(arrays["situations"]["menu"][TERMINAL + 1 :])
    firsts, widths = graph.menus["first"][shapes], graph.menus["count"][shapes]
    options = np.repeat(firsts - (np.cumsum(widths) - widths), widths) + np.arange(widths.sum())
    arrays["options"] = graph.options[options]
    arrays["addresses"] = graph.addresses[(graph.parts * options[:, None] + np.arange(graph.parts)).ravel()]
    saved = {name: {field: arrays[name][field].copy() for field in fields} for name, fields in _FIELDS.items()}
    callees = saved["options"]["callee"]
    callees[callees >= 0] = np.searchsorted(shapes, graph.menus["shape"][callees[callees >= 0]])
    saved["situations"]["menu"] = np.searchsorted(shapes, saved["situations"]["menu"])
    return saved | {"widths": widths}


def restore_counts(run: Run, saved: dict[str, Any], tables: Records, rows: Records) -> None:
    """`tables` and `rows` give the present numbers of the saved ones. Damage raises one of Python's own errors."""
    graph = run.graph
    arrays = {
        name: records(saved[name], dtype, [each for each in fields if each in saved[name] or each not in _OPTIONAL])
        for (name, fields), dtype in zip(_FIELDS.items(), _DTYPES, strict=True)
    }
    options, addresses, situations, slots, edges = arrays.values()
    rows = np.append(rows, [0, STATE_ROW])  # so that -1 stays, and a 0 that stands for no row has a number
    addresses["row"] = np.where(addresses["table"] == NONE, 0, rows[addresses["row"]])
    addresses["table"] = np.append(tables, NONE)[addresses["table"]]
    menus = _add_shapes(graph, [int(width) for width in saved["widths"]], options, addresses)
    met = situations[TERMINAL + 1 :]
    met["menu"], met["row"] = menus[met["menu"]], rows[:-1][met["row"]]
    is_sound = (edges["successor"] < len(situations)).all() and (edges["weight"][1:] > 0).all()
    if not (is_sound and ((slots["samples"] > 0) == (slots["weight"] > 0)).all()):
        raise ValueError("the counts are out of range")
    if run.until_done("restore_counts", situations, edges) != DONE:
        raise ValueError("the counts do not fit together")
    for name, first in (("situations", "novelty"), ("slots", "samples"), ("edges", "weight")):
        for field in _FIELDS[name][_FIELDS[name].index(first) :]:
            graph.used(name)[field] = arrays[name][field]


def _add_shapes(graph: Graph, widths: list[int], options: Records, addresses: Records) -> Records:
    numbers: list[int] = []
    listed = options[list(_FIELDS["options"])].tolist()
    names = addresses.view(np.int32).reshape(len(options), 2 * graph.parts)
    first = 0
    for width in widths:
        menu = []
        for index, fields in enumerate(listed[first : first + width]):
            option = Option(**dict(zip(_FIELDS["options"], fields, strict=True)))
            must_call = option.is_gate or option.sees_beyond or option.takes_total
            if option.callee < (0 if must_call else EXIT) or not NONE <= option.gate < index:
                raise ValueError("a menu is out of range")
            menu.append(option._replace(callee=numbers[option.callee]) if option.callee >= 0 else option)
        numbers.append(graph.add_menu(menu, names[first : first + len(menu)].ravel().tolist()))
        first += len(menu)
    return np.array(numbers, layout.INDEX)
