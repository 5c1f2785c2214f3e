"""The maximum-likelihood model of some observed steps."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import sparse

from alisp_py.mdp.arrays import NONE, Floats, Ints
from alisp_py.mdp.decision_process import Mdp


class Counts(NamedTuple):
    """A row for each different step that was taken. States and actions are numbered from 0."""

    state: Ints
    action: Ints
    following: Ints  # NONE if the episode ended
    reward: Floats
    times: Ints | Floats

    def mdp(self, states: int, actions: int, discount: float) -> Mdp:
        """Its option `state * actions + action` is usable if it was tried. One that was not ends, with no reward."""
        option, size, ended = self.state * actions + self.action, states * actions, self.following == NONE
        tries = np.bincount(option, self.times, size)
        chances = self.times / tries[option]
        onward = (discount * chances[~ended], (option[~ended], self.following[~ended]))
        return Mdp(
            np.arange(0, size + 1, actions),
            sparse.csr_array(onward, shape=(size, states)),
            np.bincount(option, chances * self.reward, size).astype(float),
            (np.bincount(option[ended], minlength=size) > 0) | (tries == 0) | (discount < 1),
            tries > 0,
        )
