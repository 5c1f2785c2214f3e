"""The tables in which a program stores its values."""

from __future__ import annotations

from typing import Any, NamedTuple

from alisp_py.mdp.arrays import Floats, Ints


class Item(NamedTuple):
    """What a table may depend on: a variable's `value`, that of the `target`, or the `offset` from one to the other."""

    kind: str
    variable: int


class SiteTable(NamedTuple):
    """One part of one site. `arguments` is an action, or else like `keys`: by item and entry."""

    part: str
    site: int
    arguments: int | Ints
    keys: Ints
    values: Floats


class SubroutineTables(NamedTuple):
    """A subroutine's annotations and tables. `pseudo_reward` is for achieving its subgoal, and may be 0."""

    reward_items: list[Item]
    completion_items: list[Item]
    pseudo_reward: float
    tables: list[SiteTable]


def stored_parts(rest: Any, gamma: float, pseudo_reward: float, *, is_root: bool, is_call: bool) -> dict[str, Any]:
    """Those that are keyed as the completion is, from the reward, discount and pseudo-reward that follow a step."""
    completion, discount, pseudo = rest
    parts = {"completion": completion} | ({"discount": discount} if gamma < 1 and not is_root else {})
    parts |= {"pseudo": pseudo} if pseudo_reward else {}
    return parts | ({"final-pseudo": 0 * pseudo} if gamma < 1 and pseudo_reward and is_call else {})
