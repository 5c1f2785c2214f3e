"""The whole-program pass: which functions can act, what their annotations compute, and what must be pure."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from typing import Any

from alisp_py.breadth_first import breadth_first
from alisp_py.diagnostics import ALispError, Diagnostic, Faults, Span, distinct
from alisp_py.language.compilation.agent_forms import lower_items
from alisp_py.language.compilation.compiler import Compiler
from alisp_py.language.compilation.definitions import Definition, Definitions
from alisp_py.language.compilation.lower import Lowering
from alisp_py.language.compilation.open_constants import OpenConstant, Tuned, assign
from alisp_py.language.ir import (
    PARTS,
    PSEUDO_REWARD,
    Action,
    Block,
    Call,
    Choice,
    Constant,
    Finish,
    Function,
    Instruction,
    Op,
    Site,
)
from alisp_py.language.library.expansion import symbols_in
from alisp_py.language.runtime import Probe, visible
from alisp_py.language.values import Cell
from alisp_py.syntax.data import Symbol, lisp_list


class Linked:
    """A program ready to run. Making one reports every static fault that it finds."""

    def __init__(self, compiler: Compiler, root: Function | None, *, whole_program: bool = True) -> None:
        self.compiler = compiler
        self.root = root
        self.faults = Faults()
        self.routines: dict[Function, Any] = {}  # the generated code, which all its machines share
        self.initial_globals = list(compiler.runtime.globals)
        definitions = compiler.definitions if whole_program else Definitions()
        self.features = {name: compiler.function_of(each) for name, each in definitions.features.items()}
        self._initialisers = [compiler.function_of(each) for each in definitions.variables.values()]
        own = [compiler.function_of(each) for each in definitions.operators.values() if each.kind != "defmacro"]
        self.functions = self.reach([*own, *self.features.values(), *self._initialisers, *filter(None, [root])])
        self._stop_at_faults()

        values = (each for function in self.functions for each in (*function.escaping, *self._named_in(function)))
        self.escaping = list(dict.fromkeys(values))  # what `funcall` may be given
        self._find_subroutines()
        self._assigned = {each.detail for each in instructions(self.functions) if each.op is Op.SET_GLOBAL}
        self._tuned_globals = self._find_tuned_globals(definitions)
        for site in [site for function in self.functions for site in function.sites if site.annotations]:
            with self.faults:
                self._lower_items(site)
                self._declare_pseudo_reward(site)
        self.functions = self.reach(self.functions)
        self.choices = self._find_choices()
        self.open_constants = {each.label.name: each for each in _open_constants_in(self.running())}
        self._check_purity_and_annotations()
        self._stop_at_faults()

    def set_constants(self, values: Mapping[str, object]) -> None:
        """Sets the open constants, by label, and all that is computed from them. Machines made earlier are void."""
        assign(self.open_constants, values)
        compiler, definitions = self.compiler, self.compiler.definitions
        compiler.runtime.globals = list(self.initial_globals)
        for name, derived in compiler.open_constants.derived.items():
            compiler.constants[name] = derived.value = compiler.initial_value(definitions.variables[name])
        for name, index in definitions.globals.items():
            if index in self._tuned_globals:
                compiler.runtime.globals[index] = compiler.initial_value(definitions.variables[name])
        self.initial_globals = list(compiler.runtime.globals)

    def reach(self, starts: Iterable[Function], named: Callable[[Function], bool] = lambda _: True) -> list[Function]:
        """The functions that these may call or make, themselves included. Features are not followed.

        Of those that are only named by a quoted symbol, it follows the ones that `named` accepts.
        """

        def reached_from(function: Function) -> list[Function]:
            with self.faults:
                sites = function.lowered().calls_and_actions
                callees = [site.callee for site in sites if isinstance(site, Call | Finish) and site.callee]
                return [*callees, *function.inner, *function.escaping, *filter(named, self._named_in(function))]
            return []

        return breadth_first(starts, reached_from)

    def running(self) -> list[Function]:
        """The functions that an episode may run, other than features."""
        return self.reach([self.root, *self._initialisers]) if self.root else []

    def callees(self, call: Call) -> list[Function]:
        """The subroutines that a call may enter."""
        return [function for function in ([call.callee] if call.callee else self.escaping) if function.acts]

    def calls_without_choices(self) -> set[Call]:
        """The calls of subroutines that make no choice, however deep they go."""
        calls = [site for function in self.functions for site in function.sites if isinstance(site, Call)]
        choosing = self.with_callers(filter(choices_in, self.functions))
        return {call for call in calls if choosing.isdisjoint(self.callees(call))}

    def probes(self, functions: Iterable[Function]) -> Iterator[tuple[Probe | None, Span]]:
        """What the functions read of the observation, and where. None is a component whose index varies."""
        for each in instructions(functions):
            if each.op is Op.READ:
                yield each.operands[0].value if isinstance(each.operands[0], Constant) else None, each.span

    @property
    def is_annotated(self) -> bool:
        running = self.running()
        drops = any(choice.drops_external for function in running for choice in choices_in(function))
        return drops or any(site.annotations for function in running for site in function.sites)

    @property
    def spawns(self) -> bool:
        return any(isinstance(site, Finish) for function in self.running() for site in function.sites)

    @property
    def has_pseudo_rewards(self) -> bool:
        return any(function.has_pseudo_reward for function in self.functions)

    @property
    def uses_cells(self) -> bool:
        return any(each.target.boxed or each.detail is Cell for each in instructions(self.functions))

    def _stop_at_faults(self) -> None:
        if self.faults:
            raise ALispError.of(distinct(self.faults))

    def _named_in(self, function: Function) -> list[Function]:
        named = map(self.compiler.function_definition, sorted(function.quoted, key=str))
        return [self.compiler.function_of(each) for each in named if each]

    def _blocks_run_by(self, pure: list[Function]) -> list[Block]:
        """A quoted name is mostly data. It counts only beside a `funcall`, and if it acts, running it is the error."""
        called = self.reach(pure, lambda _: False)
        if any(isinstance(site, Call) and not site.callee for each in called for site in each.calls_and_actions):
            called = self.reach(pure, lambda function: not function.acts)
        return [block for function in called for block in function.blocks]

    def with_callers(self, functions: Iterable[Function]) -> set[Function]:
        """These functions, and all that may call one of them, however indirectly."""
        callers: defaultdict[Function | None, list[Function]] = defaultdict(list)  # None is any function value
        for site in (site for function in self.functions for site in function.calls_and_actions):
            if isinstance(site, Call):
                callers[site.callee].append(site.function)
        for function in self.escaping:
            callers[function] += callers[None]
        return set(breadth_first(functions, callers.__getitem__))

    def _find_subroutines(self) -> None:
        def stops(function: Function) -> bool:
            return function.acts or any(isinstance(block.end, Action | Choice) for block in function.blocks)

        for function in self.with_callers(filter(stops, self.functions)):
            function.acts = True
        for function in self.functions:
            sites = (site for site in function.calls_and_actions if not isinstance(site, Call) or self.callees(site))
            for index, site in enumerate(sites):
                site.index = index
                for callee in self.callees(site) if isinstance(site, Call) else ():
                    callee.is_callee = True

    def _find_tuned_globals(self, definitions: Definitions) -> set[int]:
        """Those whose initial values depend on an open constant."""
        found: set[int] = set()
        for name, index in definitions.globals.items():
            blocks = self._blocks_run_by([self.compiler.function_of(definitions.variables[name])])
            if any(_is_tuned(each, found) for block in blocks for each in block.instructions):
                found.add(index)
        return found

    def _lower_items(self, site: Site) -> None:
        function = site.function
        block = site.block
        first_block, first_instruction, first_inner = len(function.blocks), len(block.instructions), len(function.inner)
        lowering = Lowering(self.compiler, site.scope._replace(annotations={}), block, site.span)
        lower_items(lowering, site)
        blocks = [Block(function, block.instructions[first_instruction:]), *function.blocks[first_block:]]
        blocks[0].end = block.end
        callees = [block.end.callee for block in blocks if isinstance(block.end, Call) and block.end is not site]
        blocks += self._blocks_run_by([*filter(None, callees), *function.inner[first_inner:]])
        outer = set(site.scope.variables.values())
        self._require_pure("an annotation's item", blocks, but=site, assigned=outer)

    def _declare_pseudo_reward(self, site: Site) -> None:
        """It is a function of its own, as it runs after the site even if the episode has ended there."""
        if annotation := site.annotations.get(PSEUDO_REWARD):
            variables, body = site.scope.variables, tuple(annotation.items)
            names = sorted(variables.keys() & set(symbols_in(lisp_list(body))), key=str)
            definition = Definition("defun", Symbol(PSEUDO_REWARD), annotation.span, lisp_list(names), body)
            site.pseudo_reward = function = self.compiler.declare(definition)
            for name in names:
                variables[name].read = True
            site.items[len(PARTS) :] = [[variables[name] for name in names]]
            site.function.inner.append(function)
            site.function.has_pseudo_reward = True
            # A callee may assign a global, and the call's own frame does not see that.
            changing = self._assigned if isinstance(site, Call) else ()
            self._require_pure("a pseudo-reward", self._blocks_run_by([function]), read=changing)

    def _require_pure(
        self, what: str, blocks: list[Block], *, but: Site | None = None, assigned: Container = (), read: Container = ()
    ) -> None:
        """Nor may the blocks assign one of the local variables in `assigned`, or read one of the globals in `read`."""
        for block in blocks:
            if isinstance(block.end, Action | Choice) and block.end is not but:
                raise ALispError(f"{what} must be pure, so it cannot act or choose", block.end.span)
            for each in block.instructions:
                if _is_tuned(each, self._tuned_globals):
                    message = f"{what} cannot depend on `tune`, as tuning would change what the stored values mean"
                    raise ALispError(message, each.span, hints=["use the constant in a `defun` that the program calls"])
                if each.op is Op.SET_GLOBAL or (each.op is Op.ASSIGN and each.target in assigned):
                    raise ALispError(f"{what} must be pure, so it cannot assign a variable", each.span)
                if each.op is Op.GET_GLOBAL and each.detail in read:
                    raise ALispError(f"{what} must be pure, so it cannot read a global that is assigned", each.span)

    def _find_choices(self) -> dict[Symbol, Choice]:
        found: dict[Symbol, Choice | OpenConstant] = {}
        labelled: list[Choice | OpenConstant] = [each for function in self.functions for each in choices_in(function)]
        for each in sorted([*labelled, *_open_constants_in(self.functions)], key=lambda each: each.span.start):
            first = found.setdefault(each.label, each)
            if first.form is not each.form or first.span != each.span:  # a macro may repeat its argument
                message = f"the label `{each.label}` is used twice: labels are unique in a program"
                self.faults.append(Diagnostic(message, each.span, hints=(f"it is first used at {first.span}",)))
        return {label: each for label, each in found.items() if isinstance(each, Choice)}

    def _check_purity_and_annotations(self) -> None:
        for name, feature in self.features.items():
            with self.faults:
                self._require_pure(f"the feature `{name}`", self._blocks_run_by([feature]), read=self._assigned)
        for annotation in self.compiler.annotations:
            if visible(annotation.span) and all(site.index < 0 for site in annotation.covers):
                message = f"`{annotation.keyword}` annotates a form that holds no action and no call of a subroutine"
                self.faults.append(Diagnostic(message, annotation.span))
        if self.root and (fault := self.root.arity_fault(0)):
            self.faults.append(Diagnostic(f"an episode runs (root), but {fault}", self.root.span))


def instructions(functions: Iterable[Function]) -> list[Instruction]:
    return [each for function in functions for each in function.instructions]


def _open_constants_in(functions: Iterable[Function]) -> list[OpenConstant]:
    found = [each.detail for each in instructions(functions) if type(each.detail) is OpenConstant]
    return sorted(found, key=lambda each: each.span.start)


def _is_tuned(instruction: Instruction, tuned_globals: set[int]) -> bool:
    detail = instruction.detail
    return isinstance(detail, Tuned) or (instruction.op is Op.GET_GLOBAL and detail in tuned_globals)


def choices_in(function: Function) -> list[Choice]:
    return [block.end for block in function.blocks if isinstance(block.end, Choice)]
