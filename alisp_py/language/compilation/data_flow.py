"""Which variables may take ever new values: those computed from an observation, an open constant or a counter.

The analysis follows data, not control: `(if (< x 0) -1.0 1.0)` has two values, however many x has.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable

from alisp_py.breadth_first import breadth_first
from alisp_py.language.compilation.flow import Flow
from alisp_py.language.compilation.linker import Linked, instructions
from alisp_py.language.compilation.open_constants import Tuned
from alisp_py.language.ir import Call, Choice, Constant, Function, Instruction, Op, Return, Spawn, Variable, Whole
from alisp_py.language.library.primitives import PRIMITIVES

_FEW_VALUES = "bucket signum = /= < > <= >= zerop plusp minusp evenp oddp not eql equal equalp endp length string="
_DISCRETE = {PRIMITIVES[name] for name in _FEW_VALUES.split()}
_WALKS = {PRIMITIVES["cdr"], PRIMITIVES["rest"]}  # a walk along a list comes to its end
_OBSERVATION, _OPEN_CONSTANT = object(), object()

Node = Hashable  # a variable, the number of a global, or a function, which stands for its result


class DataFlow:
    def __init__(self, linked: Linked) -> None:
        self._linked = linked
        self._uses: defaultdict[Node, set[Node]] = defaultdict(set)
        self._computed: list[Variable] = []
        for function in linked.functions:
            for block in function.blocks:
                for instruction in block.instructions:
                    self._add_instruction(instruction)
                end = block.end
                if isinstance(end, Call):
                    self._add_call(end)
                elif isinstance(end, Spawn):
                    for parameter in end.callee.parameters:
                        self._add(end.operands, parameter)
                elif isinstance(end, Return | Choice):
                    self._add(end.operands, end.result or function)

    def observed(self) -> set[Node]:
        """What may have as many values as the observation has."""
        return self._reach([_OBSERVATION])

    def varying(self) -> set[Node]:
        return self._reach([_OBSERVATION, _OPEN_CONSTANT, *self.counters()])

    def counters(self) -> list[Variable]:
        """The values that are computed from themselves, and that outlast an action."""
        lasting: set[Node] = set(self._linked.compiler.definitions.globals.values())
        for function in self._linked.functions:
            if function.acts:
                flow = Flow(function)
                lasting.update(function.parameters, *map(flow.saved, function.sites))
        lasting.update(each.target for each in instructions(self._linked.functions) if each.target.boxed)
        return [each for each in self._computed if each in self._reach(self._reach([each]) & lasting)]

    def _reach(self, sources: Iterable[Node]) -> set[Node]:
        """All that is computed from these."""
        return set(breadth_first((each for source in sources for each in self._uses[source]), self._uses.__getitem__))

    def _add(self, sources: Iterable[Node], target: Node) -> None:
        for source in sources:
            if not isinstance(source, Constant):
                self._uses[source].add(target)

    def _add_instruction(self, instruction: Instruction) -> None:
        op, target, operands, detail = instruction.op, instruction.target, instruction.operands, instruction.detail
        if op is Op.READ:
            probe = operands[0].value if isinstance(operands[0], Constant) else None
            if probe is not Whole.EFFECTORS:
                self._add([probe if isinstance(probe, Function) else _OBSERVATION], target)
        elif op is Op.CLOSE:
            self._add([detail, *detail.free], target)
        elif op is Op.GET_GLOBAL:
            self._add([detail], target)
        elif op is Op.SET_GLOBAL:
            self._add(operands, detail)
        elif isinstance(detail, Tuned):
            self._add([_OPEN_CONSTANT], target)
        elif detail not in _DISCRETE:
            self._add(operands, target)
            if op is Op.COMPUTE and detail not in _WALKS:
                self._computed.append(target)

    def _add_call(self, call: Call) -> None:
        """A pure function's result varies only at the calls whose arguments do. Others are not told apart."""
        assert call.result
        for callee in [call.callee] if call.callee else self._linked.escaping:
            self._add([callee], call.result)
            if not callee.acts:
                self._add(call.operands, call.result)
            if callee.acts or self._assigns(callee):
                for position, argument in enumerate(call.operands[1:]):
                    first = min(position, len(callee.parameters) - 1)
                    for parameter in callee.parameters[first : None if call.spreads else first + 1]:
                        self._add([argument], parameter)
        if call.index < 0:
            self._computed.append(call.result)

    def _assigns(self, function: Function) -> bool:
        """Whether it may leave a value behind, in a global or in a variable that it has captured."""
        return any(
            each.op is Op.SET_GLOBAL or (each.op is Op.ASSIGN and each.target.boxed)
            for each in instructions(self._linked.reach([function]))
        )
