"""One level as one subroutine: its parameters, its options, and what its tables depend on."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from hexq_compiler.emit.vocabulary import Vocabulary, literal
from hexq_compiler.levels import WHOLE_TASK, AbstractAction, Level
from hexq_compiler.transitions import State
from hexq_compiler.variables import sort_key


class LevelSubroutine:
    """The sub-MDPs of a level that are called for, as one function whose parameters name the target."""

    def __init__(self, words: Vocabulary, level: Level, targets: Sequence[State], cut_short: bool) -> None:
        self.words, self.level, self.targets = words, level, targets
        self.is_root = targets[0] == WHOLE_TASK
        self.name = "root" if self.is_root else words.fresh("-".join(["reach", *words.own_names(level)]))
        # The places where some target leaves a choice of moves.
        self.places = [place for place in level.moves if any(level.choices(place, t) != [None] for t in targets)]
        used = {option for place in self.places for option in level.moves[place]}
        self.options = sorted(used, key=lambda option: (sort_key(words.values(option.state)), option.action))
        # In a state that the search did not see, the tests on the options might leave none.
        self.has_last_resort = cut_short and any(len(level.moves[place]) < len(used) for place in self.places)
        self.below: LevelSubroutine | None = None
        if level.below:
            called = [*(option.state for option in self.options), *(t[: level.start] for t in targets if t)]
            self.below = LevelSubroutine(words, level.below, list(dict.fromkeys(called)), cut_short)
        self.variables = words.place_variables(level)
        self.prize = 0 if self.is_root or not self.options else level.prize
        self._indices = {target: index for index, target in enumerate(targets)}
        self.parameters: dict[str, list[Any]] = {}  # each one's value for each target
        self.handed_down: list[str] = []
        if not self.is_root:
            self._choose_parameters()

    def _choose_parameters(self) -> None:
        """The target's place, then those arguments for the level below that are not constant or known already."""
        places = [self.words.place_values(self.level, self.level.place(target)) for target in self.targets]
        for variable, values in zip(self.variables, zip(*places, strict=True), strict=True):
            self.parameters[self.words.fresh(f"to-{variable.name}")] = list(values)
        if self.below:
            rows = [self.below.arguments(target[: self.level.start]) for target in self.targets]
            for name, *column in zip(self.below.parameters, *rows, strict=True):
                same = [known for known, values in self.parameters.items() if values == column]
                if not same and len(set(column)) > 1:
                    self.parameters[name] = column
                    same = [name]
                self.handed_down.append(same[0] if same else literal(column[0]))

    def arguments(self, target: State) -> tuple[Any, ...]:
        return tuple(values[self._indices[target]] for values in self.parameters.values())

    def reward_varies(self, option: AbstractAction) -> bool:
        moves = self.level.moves
        return len({moves[place][option].reward for place in self.places if option in moves[place]}) > 1

    def with_lower_ones(self) -> list[LevelSubroutine]:
        return [self, *(self.below.with_lower_ones() if self.below else [])]
