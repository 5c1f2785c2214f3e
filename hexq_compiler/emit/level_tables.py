"""The hierarchy's values as a policy's entries, split as ALisp's three-part Q function has them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from alisp_py import Entry
from hexq_compiler.emit.level_subroutines import Subroutine
from hexq_compiler.experience import State
from hexq_compiler.levels import Place, Value

Entries = Iterator[tuple[Entry, float]]


def policy_entries(top: Subroutine) -> dict[Entry, float]:
    entries = {entry: value for each in reversed(top.with_lower_ones()) for entry, value in _Tables(each).entries()}
    if not top.is_root:  # then `root` is one call, for the goal
        entries[Entry("completion", "root", 0, top.arguments(top.targets[0]), ())] = 0.0
    return entries


class _Tables:
    """Those of one subroutine.

    Sites count as the writer lays them out: each option's call, if there is a level below, and its action;
    then the last resort; then the call that hands over.
    """

    def __init__(self, subroutine: Subroutine) -> None:
        self.subroutine, self.level, self.words = subroutine, subroutine.level, subroutine.words
        # Under a discount: each place's prefixes, with the value of reaching each lower target from there.
        self.ways: dict[Place, list[tuple[tuple[Any, ...], dict[State, Value]]]] = defaultdict(list)
        for prefix in self.level.prefixes_of(subroutine.states):
            self.ways[self.level.place(prefix)].append((self.words.values(prefix), self.level.values_below(prefix)))

    def entries(self) -> Entries:
        subroutine, level, words = self.subroutine, self.level, self.words
        name, places = subroutine.name, {place: words.place_values(level, place) for place in subroutine.places}
        for index, option in enumerate(subroutine.options):
            site = 2 * index + 1 if subroutine.below else index
            action, varies = (words.action_number(option.action),), subroutine.reward_varies(option)
            for target in subroutine.targets:
                arguments = subroutine.arguments(target)
                for place, here in places.items():
                    completion = level.completions.get((target, place), {}).get(option)
                    if completion is None or option not in level.choices(place, target):
                        continue
                    reward = level.moves[place][option].reward
                    at_exit = words.values(option.at(place)) if subroutine.states else here
                    yield Entry("reward", name, site, action, here if varies else ()), reward
                    yield Entry("completion", name, site, action, arguments + at_exit), completion.reward - reward
                    yield from self._call(site - 1, option.state, arguments, place, completion.reward)
        last_site = 2 * len(subroutine.options) + subroutine.has_last_resort
        for target in filter(None, subroutine.targets):
            arguments = subroutine.arguments(target)
            yield from self._call(last_site, target[: level.start], arguments, level.place(target), 0.0)

    def _call(self, site: int, lower: State, arguments: tuple[Any, ...], place: Place, value: float) -> Entries:
        """The completions of a call for the `lower` target, after which `value` is left."""
        if below := self.subroutine.below:
            if self.subroutine.states:
                rows = [(here, ways[lower].discount) for here, ways in self.ways[place]]
            else:
                rows = [(self.words.place_values(self.level, place), 1.0)]
            passed = below.arguments(lower)
            for here, discount in rows:
                yield Entry("completion", self.subroutine.name, site, passed, arguments + here), discount * value
