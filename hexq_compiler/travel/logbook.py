"""What travel remembers from one round to the next."""

from __future__ import annotations

from collections import Counter, defaultdict

from hexq_compiler.exits import Model
from hexq_compiler.experience import Experience, State


class Logbook:
    """Its states are those of the model that it was last turned to.

    outcomes: by state and action, how often each state came next. None is the end of the task.
    effort: the steps spent in vain on each destination.
    """

    def __init__(self, experience: Experience) -> None:
        self.experience = experience
        self.outcomes: dict[State, dict[int, dict[State | None, int]]] = defaultdict(dict)
        self._order: tuple[int, ...] = ()
        self._efforts: dict[tuple[int, ...], Counter[State]] = defaultdict(Counter)

    @property
    def effort(self) -> Counter[State]:
        return self._efforts[self._order]

    def note(self, state: State, action: int, after: State | None, times: int = 1) -> None:
        counts = self.outcomes[state].setdefault(action, {})
        counts[after] = counts.get(after, 0) + times

    def turn_to(self, model: Model) -> None:
        """Rewrites the outcomes, if the model has other variables than the last or another order."""
        if model.order == self._order:
            return
        self._order = model.order
        self.outcomes.clear()
        tries, views = self.experience.tally(), list(map(model.view, self.experience.states))
        columns = tries.before, tries.action, tries.after, tries.ended, tries.times
        for before, action, after, ended, times in zip(*(column.tolist() for column in columns), strict=True):
            self.note(views[before], action, None if ended else views[after], times)
