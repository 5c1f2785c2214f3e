"""The ways in which tables can hold a program's values. Each learner uses one."""

from __future__ import annotations

from typing import NamedTuple

from alisp_py.language.compilation.linker import Linked
from alisp_py.language.ir import PARTS, Call, Choice, Finish, Function, Site

# Besides the three parts of a value, tables may hold three more numbers, each keyed as the completion is:
#   discount      the expected discount until the subroutine returns
#   pseudo        the pseudo-rewards until then
#   final-pseudo  a call's own pseudo-reward where the episode ends inside it, so that its discount factor is 0
STORED = (*PARTS, "discount", "pseudo", "final-pseudo")
REWARD, COMPLETION, EXTERNAL, DISCOUNT, PSEUDO, FINAL_PSEUDO = range(len(STORED))


class Scheme(NamedTuple):
    annotated: bool = True  # otherwise every entry depends on the whole joint state
    recursive: bool = False  # every external value is dropped
    decomposed: bool = True  # otherwise an action's external entry holds its whole value, and calls have none
    flat: bool = False  # the program is set aside
    factored: bool = False  # a call's expected discount is a factor of its own, and what follows is as of its return
    neural: bool = False  # networks take the place of the tables

    def under(self, discount: float) -> Scheme:
        """The scheme for new tables at this discount."""
        return self._replace(factored=self.decomposed and discount < 1)

    def drops(self, end: Choice | Site | None) -> bool:
        """Whether the external value counts as zero at a choice, an action or a call."""
        if end is None or self.recursive or not self.annotated:
            return self.recursive
        return end.drops_external if isinstance(end, Choice) else end.drops("external")

    def stores(self, site: Site, part: int) -> bool:
        is_call = isinstance(site, Call)
        if not self.decomposed:
            return part == EXTERNAL and not is_call
        if isinstance(site, Finish):
            return part == REWARD and not self.drops(site)
        if part == DISCOUNT:
            return self.factored and site.function.is_callee
        if part == PSEUDO:
            return site.function.has_pseudo_reward
        if part == FINAL_PSEUDO:
            return self.factored and is_call and site.pseudo_reward is not None
        return not (part == REWARD and is_call) and not (part == EXTERNAL and self.drops(site))

    def needs_whole_state(self, site: Site, part: int) -> bool:
        return self.stores(site, part) and (not self.annotated or site.items[part] is None)

    def contextual(self, linked: Linked) -> set[Function]:
        """The subroutines whose frames must know their callers: those with an entry for the whole joint
        state, and whatever calls them."""
        sites, parts = [site for function in linked.functions for site in function.sites], range(len(PARTS))
        whole = [site for site in sites if any(self.needs_whole_state(site, part) for part in parts)]
        return linked.with_callers(site.function for site in whole)
