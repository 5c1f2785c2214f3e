"""Slips that only show in a run: from what compiled code notes of the forms that it reaches and the values it meets."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from alisp_py.diagnostics import Diagnostic, Span, suggest, warning
from alisp_py.joint.policy import Policy
from alisp_py.joint.task import Task
from alisp_py.language.compilation.codegen import BUCKET, compared_symbols
from alisp_py.language.compilation.flow import Flow
from alisp_py.language.compilation.ir import Constant, Function, Instruction
from alisp_py.language.compilation.linker import choices_in, instructions
from alisp_py.language.display import as_written
from alisp_py.language.library.expansion import symbols_in
from alisp_py.language.library.primitives import PRIMITIVES
from alisp_py.language.runtime import visible
from alisp_py.syntax.data import Cons, Located, Symbol, Value, brief, elements
from alisp_py.syntax.paths import bundled_folder

UNUSED_BUCKETS = 2 / 3  # with this share unused or more, most of the resolution that was meant is lost
STATES_READ = 2000  # for the symbols that features give


class Coverage:
    """Of the program's own files. A bundled file that it includes is a library, of which it may use a part."""

    def __init__(self, task: Task) -> None:
        self.task, linked = task, task.linked
        functions = linked.reach([*linked.running(), *linked.features.values()])
        self.functions = [each for each in functions if any(block.reached for block in each.blocks)]

    def unreached_forms(self) -> Iterator[Diagnostic]:
        """The outermost forms of which nothing has run. Those that stand in a row are told as one."""
        reached: set[Span] = set()
        unreached: set[Span] = set()
        for function in self.functions:
            flow = Flow(function)
            for block in function.blocks:
                # No code is written for a block that only jumps on, so it tells nothing.
                if block not in flow.instructions or flow.skip_jumps(block) is block:
                    spans = [block.end.span, *(each.span for each in block.instructions)]
                    (reached if block.reached else unreached).update(spans)
                else:
                    reached.update(each.span for each in block.instructions)
        errors = [each.span for each in instructions(self.functions) if each.detail is PRIMITIVES["error"]]
        unreached = {span for span in unreached if not any(each.holds(span) for each in errors)}  # as is meant
        last = None
        for span in sorted(
            filter(self._is_own, unreached - reached), key=lambda each: (each.source.name, each.start, -each.end)
        ):
            if any(map(span.holds, reached)) or (last and last.holds(span)):
                continue
            if not (last and last.source is span.source and not span.source.text[last.end : span.start].strip()):
                yield _warning(f"`{_shortened(span)}` was never reached in training", span)
            last = span

    def untaken_options(self, policy: Policy) -> Iterator[Diagnostic]:
        """Those that were on offer, but of whose actions and calls the tables know nothing."""
        taken = {(name.function, name.site) for name in policy.tables}
        for function in self.functions:
            for choice in choices_in(function):
                for option in elements(choice.form)[2:] if not choice.operands else ():
                    span = option.span if isinstance(option, Located) else choice.span
                    sites = [each for each in function.sites if span.holds(each.span) and each.block.reached]
                    if sites and self._is_own(span) and taken.isdisjoint((function.name, each.index) for each in sites):
                        hint = "either it never leads to an action, or the environment always rules that out"
                        yield _warning(f"the option `{as_written(option)}` was never taken in training", span, hint)

    def absent_symbols(self) -> Iterator[Diagnostic]:
        """Those that no comparison has ever matched, and that no feature has given."""
        compared: dict[Symbol, Span] = {}
        occurred: set[Symbol] = set()
        for _, instruction, results in self._watched():
            symbols = compared_symbols(instruction)
            occurred.update(each.car if isinstance(each, Cons) else symbols[0] for each in results if symbols and each)
            if self._is_own(instruction.span):
                compared |= {each: instruction.span for each in symbols if each not in compared}
        if compared.keys() - occurred:
            occurred |= self._symbols_of_features()
        for name, span in compared.items():
            if name not in occurred:
                hints = suggest(name.name, map(str, occurred))
                yield _warning(
                    f"this compares with the symbol `{name}`, which never occurred in training", span, *hints
                )

    def unused_buckets(self) -> Iterator[Diagnostic]:
        used: defaultdict[Span, set[int]] = defaultdict(set)
        found = {}
        for function, instruction, results in self._watched():
            if instruction.detail is BUCKET and self._is_own(instruction.span):
                used[instruction.span] |= results
                found[instruction.span] = function, instruction
        for span, (function, instruction) in found.items():
            low, high, count = (each.value if isinstance(each, Constant) else None for each in instruction.operands[1:])
            if count and count > 1 and (len(used[span]) == 1 or count - len(used[span]) >= UNUSED_BUCKETS * count):
                message = f"`{function}` used only {len(used[span])} of its {count} buckets in training"
                yield _warning(message, span, *_range_hint(low, high, count, used[span]))

    def _watched(self) -> Iterator[tuple[Function, Instruction, set[Value]]]:
        for function in self.functions:
            for instruction in instructions([function]):
                if results := function.results.get(instruction.target):
                    yield function, instruction, results

    def _symbols_of_features(self) -> set[Symbol]:
        """The state's features are known to have a value in every state that was met."""
        states = self.task.states
        numbers = (
            range(0, len(states.observations), 1 + len(states.observations) // STATES_READ) if states.declared else ()
        )
        return {name for state in numbers for value in states.values(state) for name in symbols_in(value)}

    def _is_own(self, span: Span) -> bool:
        path = span.source.path
        is_library = (
            span.source is not self.task.source and path and path.resolve().is_relative_to(bundled_folder().resolve())
        )
        return bool(visible(span) and span.end and not is_library)


def _range_hint(low: float | None, high: float | None, count: int, used: set[int]) -> list[str]:
    if low is None or high is None:
        return []
    start, end = (brief(float(f"{float(low + (high - low) * at / count):.3g}")) for at in (min(used), max(used) + 1))
    ends = [
        text for text, holds in ((f"above {start}", min(used) > 0), (f"below {end}", max(used) + 1 < count)) if holds
    ]
    return [f"its values were all {' and '.join(ends)}: bring the bounds close to those that occur"] if ends else []


def _shortened(span: Span) -> str:
    text = " ".join(span.text.split())
    return text if len(text) <= 40 else text[:37] + "..."


def _warning(message: str, span: Span, *hints: str) -> Diagnostic:
    return warning(message, *hints, span=span)
