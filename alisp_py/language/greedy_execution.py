"""Which programs allow hierarchical greedy execution (Hengst 2002, section 6.2), which `kernel.loop._arrive` does.

It starts again from root after every action. That is sound only if starting again leads back to where
the program was, so that the state alone must say how far each subroutine has come.
"""

from __future__ import annotations

from collections.abc import Iterator

from alisp_py.breadth_first import breadth_first
from alisp_py.diagnostics import ALispError, Span
from alisp_py.language.compilation.linker import Linked, choices_in
from alisp_py.language.ir import Block, Call, Choice, End, Function, Op, Repeat, Return, Site


def require_reconsiderable(linked: Linked) -> None:
    for function in linked.running():
        for reason, span in _obstacles(linked, function):
            raise ALispError(
                f"hierarchical greedy execution would lose the place of `{function}`: {reason}",
                span,
                hints=["it needs subroutines that loop over one choice and assign nothing"],
            )


def _obstacles(linked: Linked, function: Function) -> Iterator[tuple[str, Span]]:
    for each in function.instructions:
        if each.op is Op.SET_GLOBAL or (each.op is Op.ASSIGN and function.acts):
            yield "it assigns a variable", each.span
    for site in function.sites:
        for later in _ends_from(site.targets[0], (Repeat,)):
            if isinstance(later, Choice):
                yield "it makes another choice after acting", later.span
            if _is_site(later) and not _may_be_done(linked, site, set()):
                yield "more follows this, and the state cannot tell that it is done", site.span
    for choice in choices_in(function):
        ahead = [end for target in choice.targets for end in _ends_from(target, ())]
        if choice not in ahead and any(_is_site(end) and end in _ends_from(end.targets[0], ()) for end in ahead):
            yield "this choice is made once, and kept through a loop", choice.span


def _is_site(end: End) -> bool:
    return isinstance(end, Site) and end.index >= 0


def _may_be_done(linked: Linked, site: End, asked: set[Function]) -> bool:
    """Whether it calls subroutines that can return without acting, as one does that finds its goal reached."""

    def without_acting(block: Block) -> list[Block]:
        end = block.end
        if isinstance(end, Choice) or (_is_site(end) and not _may_be_done(linked, end, asked)):
            return []
        return end.targets[:1] if isinstance(end, Call) else end.targets

    def can_return_at_once(function: Function) -> bool:
        if function in asked:
            return True
        asked.add(function)
        return any(isinstance(block.end, Return) for block in breadth_first(function.blocks[:1], without_acting))

    return isinstance(site, Call) and all(map(can_return_at_once, linked.callees(site)))


def _ends_from(start: Block, stop_at: tuple[type[End], ...]) -> list[End]:
    blocks = breadth_first([start], lambda block: () if isinstance(block.end, stop_at) else block.end.targets)
    return [block.end for block in blocks]
