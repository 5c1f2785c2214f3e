"""A subroutine's code as the generator writes it, but with each computation and test handed to a `Tracer`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from alisp_py.joint.symbolic.tracer import Tracer
from alisp_py.language.compilation.codegen import Writer, is_noted
from alisp_py.language.compilation.flow import Flow
from alisp_py.language.ir import Call, Function, Instruction, Op, Operand
from alisp_py.language.values import Closure
from alisp_py.syntax.data import Value


class SymbolicWriter(Writer):
    def __init__(self, tracer: Tracer, function: Function, flow: Flow, *, resumable: bool) -> None:
        super().__init__(function, flow, resumable=resumable)
        self.tracer = tracer

    def statement(self, instruction: Instruction) -> str:
        op, detail, operands = instruction.op, instruction.detail, instruction.operands
        place = self.function, instruction.span
        if op is Op.READ:
            value = self._applied(self.tracer.read, *operands)
        elif op is Op.COMPUTE:
            value = self._applied(partial(self.tracer.compute, place, detail), *operands)
        elif op is Op.CLOSE:
            value = self._applied(partial(self.tracer.compute, place, partial(_closure, detail)), *detail.free)
        else:
            return super().statement(instruction)
        value = f"{self.constant(self.tracer.force)}({value})" if is_noted(instruction) else value
        return f"{self.operand(instruction.target)} = {value}"

    def is_nil(self, operand: Operand) -> str:
        return self._applied(self.tracer.is_nil, operand)

    def call(self, depth: int, call: Call, operands: list[str]) -> None:
        """With no cells there is no `return-from` through a call."""
        assert call.result
        value = self._applied(partial(self.tracer.call, call), *call.operands)
        self.line(depth, f"{self.operand(call.result)} = {value}")

    def _applied(self, function: Callable[..., Any], *operands: Operand) -> str:
        return f"{self.constant(function)}({', '.join(map(self.operand, operands))})"


def _closure(function: Function, *captured: Value) -> Closure:
    return Closure(function, captured)
