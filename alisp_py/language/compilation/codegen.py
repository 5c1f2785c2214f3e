"""From blocks to a Python function.

The same blocks give two forms of it. The *direct* form runs to its end, and serves whatever cannot act.
The *resumable* form starts at any block and stops at the next action, subroutine call, choice or return.
None of the program's text reaches the Python source: its names and constants are passed as objects.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from alisp_py.diagnostics import Span
from alisp_py.language.compilation.flow import Flow
from alisp_py.language.ir import (
    PARTS,
    Action,
    BeginItems,
    Block,
    Branch,
    Call,
    Choice,
    Constant,
    End,
    Function,
    Instruction,
    Op,
    Operand,
    Repeat,
    Return,
    Site,
    Variable,
)
from alisp_py.language.library.expansion import symbols_in
from alisp_py.language.library.primitives import PRIMITIVES
from alisp_py.language.runtime import ORIGIN, Generated, Runtime, visible
from alisp_py.language.values import Cell, Closure, Unwind
from alisp_py.syntax.data import Cons, Symbol, T, lisp_list

LAPS_BETWEEN_PAUSES = 256  # a resumable loop stops this often, so that the machine can see it repeat itself
NOTE = "  # for the review"  # ends the lines that only note what has happened, for the warnings after training
BUCKET, _MEMBER, *_EQUALITIES = (PRIMITIVES[name] for name in ("bucket", "%member", "eql", "equal", "equalp"))
_TICK = ("rt.fuel -= 1", "if rt.fuel < 0: rt.refuel()")


def direct(function: Function, runtime: Runtime) -> Callable[..., Any]:
    """Gives `run(closure, *arguments) -> value`."""
    writer = Writer(function, Flow(function), resumable=False)
    names = [_name(parameter) for parameter in function.parameters]
    parameters = [*names[:-1], f"*{names[-1]}"] if function.has_rest else names
    writer.line(0, f"def run(closure, {', '.join(parameters)}):")
    if function.has_rest:
        writer.line(1, f"{names[-1]} = lisp_list({names[-1]})")
    if function.free:
        writer.line(1, f"{_names(function.free)} = closure.captured")
    if function.calls_and_actions:
        writer.line(1, *_TICK)
    writer.line(1, "at = 0")
    return writer.finish([function.blocks[0]], runtime)


def resumable(
    function: Function, flow: Flow, entries: Sequence[Block], runtime: Runtime, new_writer: Callable[..., Writer]
) -> Callable[..., Any]:
    """Gives `run(index in entries, live values, deferred sites) -> (end, operands, saved values, items of each part)`.

    In place of each part's deferred items, it gives the variables that their code reads, each with its value.
    """
    writer = new_writer(function, flow, resumable=True)
    writer.line(0, "def run(at, values, deferred):")
    writer.line(1, "laps = 0", *_TICK)
    writer.dispatch(
        1, 0, len(entries), lambda depth, at: writer.line(depth, f"{_names(flow.live(entries[at]))} = values")
    )
    return writer.finish(entries, runtime)


def suspends(end: End) -> bool:
    return isinstance(end, Choice | Repeat) or (isinstance(end, Site) and end.index >= 0)


def compared_symbols(instruction: Instruction) -> list[Symbol]:
    """Those that are written into a test of equality, or into the list of a `member`."""
    written = [each.value for each in instruction.operands if isinstance(each, Constant)]
    if len(written) != 1 or not any(instruction.detail is each for each in (*_EQUALITIES, _MEMBER)):
        return []
    if instruction.detail is _MEMBER:
        is_list = isinstance(instruction.operands[1], Constant) and isinstance(written[0], Cons)
        written = list(symbols_in(written[0])) if is_list else []
    return [each for each in written if isinstance(each, Symbol) and each is not T]


def is_noted(instruction: Instruction) -> bool:
    """Whether the review after training looks at the results that it has given."""
    return instruction.detail is BUCKET or bool(compared_symbols(instruction))


def _name(variable: Variable) -> str:
    return f"v{variable.serial}"


def _tuple(texts: Iterable[str]) -> str:
    return f"({''.join(text + ', ' for text in texts)})"


def _names(variables: Iterable[Variable]) -> str:
    return _tuple(map(_name, variables))


class Writer:
    def __init__(self, function: Function, flow: Flow, *, resumable: bool) -> None:
        self.function = function
        self.flow = flow
        self.resumable = resumable
        self.span: Span | None = function.span
        self.lines: list[str] = []
        self.spans: list[Span | None] = []
        self.namespace: dict[str, Any] = {"Cell": Cell, "Closure": Closure, "Unwind": Unwind, "lisp_list": lisp_list}
        self.labels: dict[Block, int] = {}

    def line(self, depth: int, *texts: str) -> None:
        self.lines += [" " * depth + text for text in texts]
        self.spans += [self.span] * len(texts)

    def constant(self, value: Any) -> str:
        name = f"k{len(self.namespace)}"
        self.namespace[name] = value
        return name

    def operand(self, operand: Operand) -> str:
        if isinstance(operand, Variable):
            return _name(operand) + (".value" if operand.boxed else "")
        return "None" if operand.value is None else self.constant(operand.value)

    def dispatch(self, depth: int, low: int, high: int, write: Callable[[int, int], None]) -> None:
        """A binary search on `at`."""
        if high - low == 1:
            return write(depth, low)
        middle = (low + high) // 2
        self.line(depth, f"if at < {middle}:")
        self.dispatch(depth + 1, low, middle, write)
        self.line(depth, "else:")
        return self.dispatch(depth + 1, middle, high, write)

    def finish(self, entries: Sequence[Block], runtime: Runtime) -> Callable[..., Any]:
        # A block gets a label unless it can be written straight after the only block that leads to it.
        skip = self.flow.skip_jumps
        ends = [block.end for block in self.flow.blocks if skip(block) is block or block in entries]
        arrivals = Counter(skip(target) for end in ends for target in end.targets)
        jumped_to = [skip(target) for end in ends for target in end.targets[type(end) is not Repeat :]]
        labelled = list(dict.fromkeys([*entries, *jumped_to, *(block for block in arrivals if arrivals[block] > 1)]))
        self.labels = {block: at for at, block in enumerate(labelled)}
        self.line(1, "while True:")
        self.dispatch(2, 0, len(labelled), lambda depth, at: self.chain(depth, labelled[at]))
        text = "\n".join(self.lines)
        self.namespace |= {"rt": runtime, ORIGIN: Generated(self.function, self.spans, text)}
        exec(compile(text, "<alisp>", "exec"), self.namespace)
        return self.namespace["run"]

    def chain(self, depth: int, block: Block) -> None:
        while True:
            if visible(block.end.span):
                self.line(depth, f"{self.constant(block)}.reached = True{NOTE}")
            for instruction in self.flow.instructions[block]:
                self.span = instruction.span
                self.line(depth, self.statement(instruction))
                if is_noted(instruction):
                    results = self.function.results.setdefault(instruction.target, set())
                    self.line(depth, f"{self.constant(results.add)}({_name(instruction.target)}){NOTE}")
            self.span = block.end.span
            if not self.end(depth, block.end):
                return
            block = self.flow.skip_jumps(block.end.targets[0])
            if block in self.labels:
                self.line(depth, self.goto(block))
                return

    def goto(self, block: Block) -> str:
        return f"at = {self.labels[self.flow.skip_jumps(block)]}; continue"

    def statement(self, instruction: Instruction) -> str:
        op, target, detail = instruction.op, _name(instruction.target), instruction.detail
        operands = ", ".join(map(self.operand, instruction.operands))
        match op:
            case Op.BIND:
                return f"{target} = Cell({operands})" if instruction.target.boxed else f"{target} = {operands}"
            case Op.ASSIGN:
                return f"{self.operand(instruction.target)} = {operands}"
            case Op.COMPUTE | Op.READ:
                return f"{target} = {'rt.read' if op is Op.READ else self.constant(detail)}({operands})"
            case Op.CLOSE:
                return f"{target} = Closure({self.constant(detail)}, {_names(detail.free)})"
            case Op.GET_GLOBAL:
                return f"{target} = rt.globals[{detail}]"
            case Op.SET_GLOBAL:
                return f"rt.globals[{detail}] = {operands}"

    def end(self, depth: int, end: End) -> bool:
        """Writes the end of a block, and says whether control goes on to its first target."""
        operands = [self.operand(operand) for operand in end.operands]
        if isinstance(end, Repeat):
            self.line(depth, *_TICK)
            if self.resumable:
                self.line(depth, "laps += 1", f"if laps > {LAPS_BETWEEN_PAUSES}: {self.stop(end)}")
        elif self.resumable and (isinstance(end, Return) or suspends(end)):
            self.line(depth, self.stop(end))
            return False
        elif isinstance(end, Return | Action | Choice):
            self.line(depth, f"return {operands[0]}" if isinstance(end, Return) else "rt.refuse_to_act()")
            return False
        elif isinstance(end, BeginItems) and self.resumable:
            self.line(depth, f"if {self.constant(end.site)} in deferred: {self.stop_before_items(end)}")
        elif isinstance(end, Branch):
            self.line(depth, f"if {self.is_nil(end.operands[0])}: {self.goto(end.targets[1])}")
        elif isinstance(end, Call):
            self.call(depth, end, operands)
        return True

    def is_nil(self, operand: Operand) -> str:
        return f"{self.operand(operand)} is None"

    def call(self, depth: int, call: Call, operands: list[str]) -> None:
        assert call.result
        result, arguments = _name(call.result), ", ".join(operands[1:])
        if call.callee:
            self.line(depth, f"{result} = {self.constant(call.callee)}.run({operands[0]}, {arguments})")
        elif call.spreads:
            self.line(depth, f"{result} = rt.apply({operands[0]}, {_tuple(operands[1:])})")
        else:
            self.line(depth, f"callee = rt.callee({operands[0]}, {len(operands) - 1})")
            self.line(depth, f"{result} = callee.function.run(callee, {arguments})")
        self.line(depth, f"if type({result}) is Unwind: {self.goto(call.targets[1])}")

    def stop(self, end: End, deferred: str = "") -> str:
        parts = end.items if isinstance(end, Site) else []
        items = ["None" if items is None else _tuple(map(self.operand, items)) for items in parts]
        if deferred:
            items[: len(PARTS)] = [deferred] * len(PARTS)
        operands, saved = _tuple(map(self.operand, end.operands)), _names(self.flow.saved(end))
        return f"return {self.constant(end)}, {operands}, {saved}, {_tuple(items)}"

    def stop_before_items(self, begin: BeginItems) -> str:
        read = self.flow.read_by_items(begin)
        return self.stop(begin.site, _tuple(f"({self.constant(each)}, {_name(each)})" for each in read))
