"""Which blocks of a function can run, and which variables are live in each.

Only live variables belong to the joint state, so this is what keeps a program's states few.
"""

from __future__ import annotations

from collections.abc import Iterable
from itertools import chain

from alisp_py.language.ir import BeginItems, Block, Call, End, Function, Instruction, Jump, Op, Repeat, Site, Variable

_HARMLESS = (Op.BIND, Op.ASSIGN, Op.CLOSE, Op.GET_GLOBAL)  # these can be left out if their result is unused


class Flow:
    def __init__(self, function: Function) -> None:
        self.blocks = _reachable(function.blocks[0])
        self.instructions: dict[Block, list[Instruction]] = {}
        self._live: dict[Block, set[Variable]] = {block: set() for block in self.blocks}
        while [block for block in reversed(self.blocks) if self._update(block)]:
            pass

    def live(self, block: Block) -> tuple[Variable, ...]:
        return _in_order(self._live[block])

    def saved(self, end: End) -> tuple[Variable, ...]:
        """What must be kept while the function waits at `end`."""
        return _in_order(self._needed_after(end))

    def read_by_items(self, begin: BeginItems) -> tuple[Variable, ...]:
        instructions = [each for block in begin.blocks for each in block.instructions]
        ends = [block.end for block in begin.blocks if block.end is not begin.site]
        read = [*map(_read_by, instructions), *(end.operands for end in ends), *filter(None, begin.site.items)]
        return _in_order(self._live[begin.targets[0]].intersection(chain(*read)))

    def skip_jumps(self, block: Block, *, repeats: bool = False) -> Block:
        """The first block from here on that does something."""
        passed = set()
        while type(block.end) is Jump or (repeats and type(block.end) is Repeat):
            if self.instructions[block] or block in passed:
                break
            passed.add(block)
            block = block.end.targets[0]
        return block

    def _needed_after(self, end: End) -> set[Variable]:
        live = {variable for target in end.targets for variable in self._live[target] if variable is not end.result}
        # A call's pseudo-reward is paid at its return, so what that reads is part of the state until then.
        return live | _variables(end.items[-1] or ()) if isinstance(end, Call) and end.pseudo_reward else live

    def _update(self, block: Block) -> bool:
        end = block.end
        live = self._needed_after(end) | _variables(end.operands)
        if isinstance(end, Site):
            live.update(*(_variables(items) for items in end.items if items))
        kept = []
        for instruction in reversed(block.instructions):
            op, target = instruction.op, instruction.target
            if op is Op.ASSIGN and target.boxed:
                live.add(target)
            elif op in _HARMLESS and target not in live:
                continue
            else:
                live.discard(target)
            live.update(_read_by(instruction))
            kept.append(instruction)
        self.instructions[block] = kept[::-1]
        changed, self._live[block] = live != self._live[block], live
        return changed


def _read_by(instruction: Instruction) -> Iterable[Variable]:
    return instruction.detail.free if instruction.op is Op.CLOSE else _variables(instruction.operands)


def _variables(operands: Iterable[object]) -> set[Variable]:
    return {operand for operand in operands if isinstance(operand, Variable)}


def _in_order(variables: Iterable[Variable]) -> tuple[Variable, ...]:
    return tuple(sorted(variables, key=lambda variable: variable.serial))


def _reachable(entry: Block) -> list[Block]:
    """The blocks in reverse postorder: each comes before its successors, loops apart."""
    finished, seen, path = [], {entry}, [(entry, reversed(entry.end.targets))]
    while path:
        following = next((target for target in path[-1][1] if target not in seen), None)
        if following:
            seen.add(following)
            path.append((following, reversed(following.end.targets)))
        else:
            finished.append(path.pop()[0])
    return finished[::-1]
