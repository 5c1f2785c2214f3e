"""Mistakes that only show in a run. Compiled code records the forms that it reaches and the values that it meets."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from alisp_py.diagnostics import Diagnostic, Span, rounded, suggest, warning
from alisp_py.joint.policy import Policy
from alisp_py.joint.task import Task
from alisp_py.language.compilation.codegen import BUCKET, compared_symbols
from alisp_py.language.compilation.flow import Flow
from alisp_py.language.compilation.linker import choices_in, instructions
from alisp_py.language.ir import Constant, Function, Instruction
from alisp_py.language.library.expansion import symbols_in
from alisp_py.language.library.primitives import PRIMITIVES
from alisp_py.language.runtime import visible
from alisp_py.syntax.data import Cons, Located, Symbol, Value, brief, elements
from alisp_py.syntax.paths import bundled_folder

UNUSED_BUCKETS = 2 / 3  # with this share unused or more, most of the resolution that was meant is lost
STATES_READ = 2000  # for the symbols that features give


class Coverage:
    """What has run in any of several copies of one program. `where` ends each message, as in "in training"."""

    def __init__(self, tasks: Sequence[Task], where: str) -> None:
        self.tasks, self.where = tasks, where

    @property
    def functions(self) -> list[Function]:
        """The functions that have run so far."""
        linked = [task.linked for task in self.tasks]
        found = (function for each in linked for function in each.reach([*each.running(), *each.features.values()]))
        return [function for function in found if any(block.reached for block in function.blocks)]

    def warnings(self) -> list[Iterator[Diagnostic]]:
        """The warnings, kind by kind."""
        return [self._absent_symbols(), self._unused_buckets(), self._unreached_forms()]

    def untaken_options(self, policy: Policy) -> Iterator[Diagnostic]:
        """Warns of an option that was on offer and has no entry in the tables, while another of its choice has."""
        known = {(name.function, name.site) for name in policy.tables}
        taken: defaultdict[Span, dict[Span, bool]] = defaultdict(dict)  # by choice and option
        for function in self.functions:
            for choice in (each for each in choices_in(function) if not each.operands):
                for option in (each for each in elements(choice.form)[2:] if isinstance(each, Located)):
                    sites = [each for each in function.sites if option.span.holds(each.span) and each.block.reached]
                    if sites and self._is_own(option.span):
                        is_known = any((function.name, each.index) in known for each in sites)
                        taken[choice.span][option.span] = is_known or taken[choice.span].get(option.span, False)
        hint = "it was on offer too seldom, or never leads to an action, or the environment always rules that out"
        for options in (each for each in taken.values() if any(each.values())):
            for span in (span for span, is_taken in options.items() if not is_taken):
                yield warning(f"the option `{_shortened(span)}` was never taken in training", hint, span=span)

    def _unreached_forms(self) -> Iterator[Diagnostic]:
        """The outermost forms of which nothing has run. Those that stand in a row are told as one."""
        reached: set[Span] = set()
        unreached: set[Span] = set()
        for function in self.functions:
            flow = Flow(function)
            for block in function.blocks:
                spans = [each.span for each in block.instructions]
                if block in flow.instructions and flow.skip_jumps(block) is not block:
                    reached.update(spans)  # no code is written for a block that only jumps on, so it tells nothing
                else:
                    (reached if block.reached else unreached).update([block.end.span, *spans])
        errors = [each.span for each in instructions(self.functions) if each.detail is PRIMITIVES["error"]]
        suspects = (span for span in unreached - reached if self._is_own(span))
        last = None
        for span in sorted(suspects, key=lambda each: (each.source.name, each.start, -each.end)):
            is_meant = any(each.holds(span) for each in errors)
            if is_meant or any(map(span.holds, reached)) or (last and last.holds(span)):
                continue
            if not (last and last.source is span.source and not span.source.text[last.end : span.start].strip()):
                yield warning(f"`{_shortened(span)}` was never reached {self.where}", span=span)
            last = span

    def _absent_symbols(self) -> Iterator[Diagnostic]:
        """Warns of symbols that no comparison has ever matched, and that no feature has given."""
        compared: dict[Symbol, Span] = {}
        occurred: set[Symbol] = set()
        for _, instruction, results in self._watched():
            symbols = compared_symbols(instruction)
            if symbols:  # `member` gives the list from its match on; any other true result means the one symbol
                occurred.update(each.car if isinstance(each, Cons) else symbols[0] for each in results if each)
            if self._is_own(instruction.span):
                compared |= {each: instruction.span for each in symbols if each not in compared}
        if compared.keys() - occurred:
            occurred.update(*map(_symbols_of_features, self.tasks))
        for name, span in compared.items():
            if name not in occurred:
                message = f"this compares with the symbol `{name}`, which never occurred {self.where}"
                yield warning(message, *suggest(name.name, map(str, occurred)), span=span)

    def _unused_buckets(self) -> Iterator[Diagnostic]:
        used: defaultdict[Span, set[int]] = defaultdict(set)
        found = {}
        for function, instruction, results in self._watched():
            if instruction.detail is BUCKET and self._is_own(instruction.span):
                used[instruction.span] |= results
                found[instruction.span] = function, instruction
        for span, (function, instruction) in found.items():
            low, high, count = (each.value if isinstance(each, Constant) else None for each in instruction.operands[1:])
            if count and count > 1 and (len(used[span]) == 1 or count - len(used[span]) >= UNUSED_BUCKETS * count):
                message = f"`{function}` used only {len(used[span])} of its {count} buckets {self.where}"
                yield warning(message, *_range_hint(low, high, count, used[span]), span=span)

    def _is_own(self, span: Span) -> bool:
        """A bundled file that a program includes is a library, of which it may use a part."""
        path, is_included = span.source.path, span.source is not self.tasks[0].source
        is_library = is_included and path and path.resolve().is_relative_to(bundled_folder().resolve())
        return bool(visible(span) and span.end and not is_library)

    def _watched(self) -> Iterator[tuple[Function, Instruction, set[Value]]]:
        for function in self.functions:
            for instruction in instructions([function]):
                if results := function.results.get(instruction.target):
                    yield function, instruction, results


def _symbols_of_features(task: Task) -> set[Symbol]:
    """The state's features are known to have a value in every state that was met."""
    met = len(task.states.observations) if task.states.declared else 0
    values = (value for state in range(0, met, 1 + met // STATES_READ) for value in task.states.values(state))
    return {name for value in values for name in symbols_in(value)}


def _range_hint(low: float | None, high: float | None, count: int, used: set[int]) -> list[str]:
    if low is None or high is None:
        return []
    start, end = (brief(rounded(float(low + (high - low) * at / count), 3)) for at in (min(used), max(used) + 1))
    ends = [f"above {start}"] if min(used) > 0 else []
    ends += [f"below {end}"] if max(used) + 1 < count else []
    return [f"its values were all {' and '.join(ends)}: bring the bounds close to those that occur"] if ends else []


def _shortened(span: Span) -> str:
    text = " ".join(span.text.split())
    return text if len(text) <= 40 else text[:37] + "..."
