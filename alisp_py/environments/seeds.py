"""Making all that an environment draws follow from one seed."""

from __future__ import annotations

import copy
import inspect
import random
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np

from alisp_py.environments.wrappers import Env, layers

SEED_BITS = 31  # fits a C int, and NumPy's legacy generators
MULTIPLIER, INCREMENT = 1_103_515_245, 12_345  # from one seed to the next, through all of them
SEEDING_NAMES = frozenset({"seed", "RandomState", "default_rng", "Random"})
SPACES = "action_space", "observation_space"
# Seeding spaces costs more than a short episode, and the classes of these modules have no use for it.
NEVER_SAMPLE = "gymnasium.envs.", "gymnasium.wrappers.common", "alisp_py.environments.worlds.", "alisp_py.api."
_GLOBAL_GENERATORS = threading.RLock()


@contextmanager
def reproducibly(seed: int) -> Iterator[None]:
    """Derives all chance from `seed` and silences warnings; afterwards the global generators are as they were.

    Constructors take no seed, yet some draw a map. NumPy's unseeded generators all take their entropy from `randbits`.
    """
    entropy = vars(np.random.bit_generator)
    with _GLOBAL_GENERATORS, warnings.catch_warnings(action="ignore"):
        python_state, numpy_state, randbits = random.getstate(), np.random.get_state(), entropy["randbits"]
        entropy["randbits"] = random.Random(seed).getrandbits
        random.seed(seed)
        np.random.seed(seed % 2**32)
        try:
            yield
        finally:
            entropy["randbits"] = randbits
            random.setstate(python_state)
            np.random.set_state(numpy_state)


class Seeder:
    """Decides what seed each `reset` of one environment gets."""

    def __init__(self, env: Env) -> None:
        self._env = env
        self.next_seed: int | None = None  # for a `reset` that needs one every time
        # Such a `reset` may hand None to a generator of its own, which then takes fresh entropy.
        self._seeds_itself = not SEEDING_NAMES.isdisjoint(_names_in_reset(env))
        self._may_sample = not all(type(layer).__module__.startswith(NEVER_SAMPLE) for layer in layers(env))
        for name in SPACES:  # a class's spaces would share a generator among copies
            with suppress(AttributeError):
                if name not in vars(env.unwrapped):
                    setattr(env.unwrapped, name, copy.deepcopy(getattr(env.unwrapped, name)))

    def seed_for(self, seed: int | None) -> int | None:
        """With a seed, this also seeds the spaces, which an environment may sample."""
        if seed is None:
            seed = self.next_seed
        else:
            seed = int(seed) if seed < 2**32 else int(seed) % 2**SEED_BITS
            if self._may_sample:
                self._seed_spaces(random.Random(seed))
        if seed is not None and self._seeds_itself:
            self.next_seed = (MULTIPLIER * seed + INCREMENT) % 2**SEED_BITS
        return seed

    def _seed_spaces(self, seeds: random.Random) -> None:
        spaces = [getattr(layer, name, None) for layer in layers(self._env) for name in SPACES]
        for space in {id(space): space for space in spaces if space is not None}.values():
            space.seed(seeds.getrandbits(SEED_BITS))


def _names_in_reset(env: Env) -> set[str]:
    """The names that the `reset` methods use, Gymnasium's own aside."""
    methods = [vars(kind).get("reset") for layer in layers(env) for kind in type(layer).__mro__]
    own = [each for each in methods if inspect.isfunction(each) and not each.__module__.startswith("gymnasium.")]
    return {name for method in own for name in method.__code__.co_names}
