"""The compiled form of a function: blocks of simple instructions, each block ended by a transfer of control.

A subroutine can stop at any action, call or choice. Its state there is a block and the values of the
variables that are live in it.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from itertools import count
from types import MappingProxyType
from typing import Any, ClassVar, NamedTuple, TypeAlias

from alisp_py.diagnostics import Span
from alisp_py.language.values import Closure
from alisp_py.syntax.data import Symbol, Value

PARTS = ("reward", "completion", "external")
PSEUDO_REWARD = "pseudo-reward"  # its name among the annotations of a site

_EMPTY: Mapping[Any, Any] = MappingProxyType({})


@dataclass(eq=False, slots=True)
class Variable:
    """A local variable, or a temporary if it has no name."""

    owner: Function
    name: Symbol | None = None
    span: Span | None = None
    read: bool = False
    assigned: bool = False
    captured: bool = False
    serial: int = field(default_factory=count().__next__)

    @property
    def boxed(self) -> bool:
        return self.captured and self.assigned


class Constant(NamedTuple):
    value: Value


Operand: TypeAlias = Variable | Constant
NIL = Constant(None)


class Whole(Enum):
    """What can be read of an observation besides a feature or the component at an index."""

    OBSERVATION = "(obs)"
    LENGTH = "(length (obs))"
    EFFECTORS = "(my-effectors)"
    ALONE = "whether root holds every effector"


class Op(Enum):
    BIND = "target = operand, as a new variable"
    ASSIGN = "target = operand"
    COMPUTE = "target = detail(*operands)"
    CLOSE = "target = a closure of the function `detail`"
    READ = "target = the feature, index or Whole that the operand gives"
    GET_GLOBAL = "target = global number `detail`"
    SET_GLOBAL = "global number `detail` = operand"


@dataclass(eq=False, slots=True)
class Instruction:
    op: Op
    target: Variable
    operands: tuple[Operand, ...]
    detail: Any
    span: Span


@dataclass(eq=False, slots=True)
class Block:
    function: Function
    end: End = field(init=False)
    instructions: list[Instruction] = field(default_factory=list)
    reached: bool = False  # compiled code has run it


@dataclass(eq=False)
class Annotation:
    """One keyword of an annotated form, with its items and the actions and calls that it covers.

    The one item of a pseudo-reward is its expression.
    """

    keyword: str
    items: list[Value]
    span: Span
    covers: list[Site] = field(default_factory=list)


@dataclass(eq=False)
class NamedBlock:
    """An enclosing `block`. It gets a tag only if it is left through a call or a dynamic binding."""

    scope: Scope
    result: Variable
    exit: Block
    tag: Variable | None = None


class Scope(NamedTuple):
    """What is known at a place in the source: the names in reach, and the annotations in force."""

    function: Function
    unwinding: Variable  # holds an Unwind while the handlers look at it
    handler: Block
    variables: Mapping[Symbol, Variable] = _EMPTY
    functions: Mapping[Symbol, tuple[Variable, Function]] = _EMPTY
    named_blocks: Mapping[Symbol | None, NamedBlock] = _EMPTY
    annotations: Mapping[str, Annotation] = _EMPTY
    dynamic_bindings: int = 0
    expansion: Span | None = None  # the macro call that is being expanded
    in_prelude: bool = False  # the program's own definitions are out of sight


@dataclass(eq=False)
class End:
    """How a block ends: it uses `operands`, may set `result`, and goes on at one of `targets`."""

    span: Span
    operands: list[Operand]
    targets: list[Block]
    result: Variable | None = None


class Jump(End):
    pass


class Repeat(End):
    """The jump back to the top of a loop."""


@dataclass(eq=False, kw_only=True)
class BeginItems(End):
    """The jump to the code that computes what a site's annotations list."""

    site: Site
    blocks: list[Block] = field(default_factory=list)  # of that code


class Branch(End):
    """Goes to the first target unless the operand is nil."""


class Return(End):
    pass


@dataclass(eq=False, kw_only=True)
class Choice(End):
    """`choice` has a target for each form; `choose` has one, whose result is an element of the operand."""

    label: Symbol
    form: Value
    scope: Scope
    drops_external: bool


@dataclass(eq=False, kw_only=True)
class Site(End):
    """An action or a call: the places that own table entries.

    The operands are the action, or the function and its arguments. `items` holds, for each of PARTS,
    the values that its annotation lists, or None where it has none. With a pseudo-reward, the
    arguments of that function come last.
    """

    form: Value
    scope: Scope
    block: Block = field(init=False)  # where the code of its operands ends
    annotations: dict[str, Annotation]
    items: list[list[Operand] | None] = field(default_factory=lambda: [None] * len(PARTS))
    begin_items: BeginItems | None = None  # if some item is more than a local variable
    pseudo_reward: Function | None = None  # of the local variables that its expression names
    index: int = -1  # among its function's sites; a call that cannot act has none

    @property
    def function(self) -> Function:
        return self.scope.function

    def drops(self, part: str) -> bool:
        return part in self.annotations and not self.annotations[part].items


class Action(Site):
    operator: ClassVar[str] = "action"  # how it is shown


@dataclass(eq=False, kw_only=True)
class Finish(Action):
    """The end of a spawned thread. Its reward is the value of all that the team earns afterwards."""

    operator = "thread"
    callee: Function

    def drops(self, part: str) -> bool:
        return all(site.drops(part) for site in self.callee.sites)


@dataclass(eq=False, kw_only=True)
class Spawn(Action):
    """To its thread, an action that lasts until the thread's next turn. The operand lists the form's arguments."""

    operator = "spawn"
    finish: Finish

    @property
    def callee(self) -> Function:
        return self.finish.callee


@dataclass(eq=False, kw_only=True)
class Call(Site):
    """Goes on at the first target, or at the second if the result is an Unwind."""

    callee: Function | None  # None if only known at run time
    spreads: bool = False  # the last argument is a list of further ones


class Function:
    """A function of the program, of the prelude or of Python. Its body is compiled when first needed."""

    def __init__(self, name: str, span: Span | None, minimum: int, maximum: int | None) -> None:
        self.name = name
        self.span = span
        self.minimum = minimum
        self.maximum = maximum
        self.closure = Closure(self)
        self.parent: Function | None = None
        self.parameters: list[Variable] = []
        self.has_rest = False  # the last parameter is a list of all further arguments
        self.free: list[Variable] = []
        self.variables: list[Variable] = []
        self.blocks: list[Block] = []
        self.inner: list[Function] = []
        self.mentions: set[Symbol] = set()  # the program's definitions that its code names
        self.escaping: list[Function] = []  # functions that it turns into values
        self.quoted: set[Symbol] = set()  # any of these may be called by name
        self.calls_and_actions: list[Site] = []
        self.results: dict[Variable, set[Value]] = {}  # that its buckets and its tests for symbols have given
        self.acts = False
        self.is_callee = False  # some call may enter it as a subroutine
        self.has_pseudo_reward = False
        self.lower: Callable[[], None] | None = None
        self.run: Callable[..., Value]  # (closure, *arguments) -> value, for a run that cannot stop

    def lowered(self) -> Function:
        if self.lower:
            self.lower()
        return self

    @property
    def instructions(self) -> list[Instruction]:
        return [each for block in self.blocks for each in block.instructions]

    @property
    def sites(self) -> list[Site]:
        return [site for site in self.calls_and_actions if site.index >= 0]

    def arity_fault(self, given: int) -> str | None:
        """What is wrong with calling it with so many arguments, if anything."""
        if self.minimum <= given and (self.maximum is None or given <= self.maximum):
            return None
        wanted = f"at least {self.minimum}" if self.maximum is None else f"{self.minimum} to {self.maximum}"
        if self.minimum == self.maximum:
            wanted = str(self.minimum)
        return f"`{self.name}` takes {wanted} argument{'' if wanted.split()[-1] == '1' else 's'}, but is given {given}"

    def __repr__(self) -> str:
        return self.name
