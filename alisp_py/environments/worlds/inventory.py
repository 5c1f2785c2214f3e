"""A shop that restocks one product, with a delay, a cost for each order, and sales that are lost when it runs out."""

from __future__ import annotations

from collections import deque
from typing import Any

import gymnasium
from gymnasium import spaces

from alisp_py.environments.worlds.world import integer_within

CAPACITY, LARGEST_ORDER, FIRST_STOCK = 2000, 500, 100  # units
MARGIN, HOLDING_COST, ORDER_COST = 1.0, 0.05, 40.0  # for a unit sold, a unit kept overnight, and an order of any size
DAYS = 100


class Inventory(gymnasium.Env[Any, Any]):
    """A step is a day, and the action is how many units to order. They come `delay` mornings later."""

    def __init__(self, demand: int = 20, delay: int = 3) -> None:
        self.demand = integer_within("demand", demand, 1, LARGEST_ORDER)
        self.delay = integer_within("delay", delay, 1, 30)
        on_order = spaces.Discrete(delay * LARGEST_ORDER + 1)
        self.observation_space = spaces.Dict({"stock": spaces.Discrete(CAPACITY + 1), "on_order": on_order})
        self.action_space = spaces.Discrete(LARGEST_ORDER + 1)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[dict[str, int], dict]:
        super().reset(seed=seed)
        self.day, self.stock, self.orders = 0, FIRST_STOCK, deque([0] * self.delay)
        return self._observation(), {}

    def step(self, action: int) -> tuple[dict[str, int], float, bool, bool, dict[str, Any]]:
        available = min(self.stock + self.orders.popleft(), CAPACITY)
        self.orders.append(int(action))
        sold = min(available, int(self.np_random.negative_binomial(4, 4 / (4 + self.demand))))
        self.day, self.stock = self.day + 1, available - sold
        reward = MARGIN * sold - HOLDING_COST * self.stock - (ORDER_COST if action else 0.0)
        return self._observation(), reward, False, self.day >= DAYS, {}

    def _observation(self) -> dict[str, int]:
        return {"stock": self.stock, "on_order": sum(self.orders)}
