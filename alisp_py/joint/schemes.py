"""The ways in which tables can hold a program's values. Each learner uses one."""

from __future__ import annotations

from typing import NamedTuple

from alisp_py.language.compilation.ir import PARTS, Call, Choice, Function, Site
from alisp_py.language.compilation.linking import Linked

REWARD, COMPLETION, EXTERNAL = range(len(PARTS))


class Scheme(NamedTuple):
    annotated: bool = True  # otherwise every entry depends on the whole joint state
    recursive: bool = False  # every external value is dropped
    decomposed: bool = True  # otherwise an action's external entry holds its whole value, and calls have none
    flat: bool = False  # the program is set aside

    def drops(self, end: Choice | Site | None) -> bool:
        """Whether the external value counts as zero at a choice, an action or a call."""
        if end is None or self.recursive or not self.annotated:
            return self.recursive
        return end.drops_external if isinstance(end, Choice) else end.drops("external")

    def stores(self, site: Site, part: int) -> bool:
        is_call = isinstance(site, Call)
        if not self.decomposed:
            return part == EXTERNAL and not is_call
        return not (part == REWARD and is_call) and not (part == EXTERNAL and self.drops(site))

    def needs_whole_state(self, site: Site, part: int) -> bool:
        return self.stores(site, part) and (not self.annotated or site.items[part] is None)

    def contextual(self, linked: Linked) -> set[Function]:
        """The subroutines whose frames must know their callers: those with an entry for the whole joint
        state, and whatever calls them."""
        found: set[Function] = set()

        def needs_callers(site: Site) -> bool:
            if any(self.needs_whole_state(site, part) for part in range(len(PARTS))):
                return True
            return isinstance(site, Call) and not found.isdisjoint(linked.callees(site))

        while more := [each for each in linked.functions if each not in found and any(map(needs_callers, each.sites))]:
            found.update(more)
        return found
