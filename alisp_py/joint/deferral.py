"""Which code may wait until its option is taken, so that a menu need not depend on the floats that it reads."""

from __future__ import annotations

from collections.abc import Container, Hashable, Sequence
from itertools import dropwhile

from alisp_py.breadth_first import breadth_first
from alisp_py.environments.actions import count_of
from alisp_py.joint.task import Task
from alisp_py.language.compilation.codegen import suspends
from alisp_py.language.compilation.linker import instructions
from alisp_py.language.ir import Action, Block, Call, Op, Return
from alisp_py.language.machine import Point


def may_defer(task: Task) -> bool:
    """No mask can rule out a continuous action, and code that assigns nothing shared leaves no trace."""
    assigns = any(each.op is Op.SET_GLOBAL for each in instructions(task.linked.functions))
    is_continuous = count_of(task.actions.shape) == float("inf")
    return is_continuous and not (assigns or task.linked.uses_cells or task.threaded)


def only_computes_action(point: Point, varying: Container[Hashable]) -> bool:
    """Whether all ways on lead to one action, and give it nothing but an operand that its entries' names leave out."""
    blocks = breadth_first([point.block], _next_blocks)
    stops = {block.end for block in blocks if _stops(block)}
    site = stops.pop()
    if stops or type(site) is not Action or site.operands[0] not in varying:
        return False
    after_a_read = [*dropwhile(lambda each: each.op is not Op.READ, point.block.instructions)]
    after_a_read += [each for block in blocks[1:] for each in block.instructions]
    written = [each.target for each in after_a_read] + [block.end.result for block in blocks]
    kept = [*point.routine.saved[site], *(item for items in site.items for item in items or ())]
    return not any(each is variable for each in kept for variable in written)


def _stops(block: Block) -> bool:
    return suspends(block.end) or isinstance(block.end, Return)


def _next_blocks(block: Block) -> Sequence[Block]:
    """Those that it goes on to without stopping."""
    if _stops(block):
        return []
    return block.end.targets[:1] if isinstance(block.end, Call) else block.end.targets
