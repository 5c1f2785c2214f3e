"""What a learner needs of its method."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from alisp_py.diagnostics import Diagnostic
from alisp_py.joint.networks import Network
from alisp_py.joint.policy import Policy
from alisp_py.joint.transfer import Transfer
from alisp_py.learning.kernel.layout import NEVER


class Method(ABC):
    """It learns while its run advances. One that works between steps overrides `steps_left` and `pause`."""

    evaluation_share = 0.02  # of the steps, for the points along the curve, and as much again for the last
    significance = 2.0  # standard errors by which an earlier policy must beat the latest, which has learnt from more
    steps_left = NEVER  # until the next pause
    discount: float | None = None  # at which its values stand; with none declared, it may have picked one

    def note_discount(self) -> None:
        """After steps that may have changed it."""
        return

    def pause(self) -> None:
        return

    @abstractmethod
    def snapshot(self) -> Any:
        """A copy of what the greedy policy follows, with its discount."""

    def final_snapshot(self) -> Any:
        """The best that can be made of the experience so far. Learning goes on as if it had not been asked for."""
        return self.snapshot()

    @abstractmethod
    def restore(self, snapshot: Any) -> None: ...

    @contextmanager
    def using(self, snapshot: Any) -> Iterator[None]:
        present = self.snapshot()
        self.restore(snapshot)
        try:
            yield
        finally:
            self.restore(present)

    def networks(self) -> dict[str, Network]:
        return {}

    def take_up(self, policy: Policy) -> None:
        """Takes the values of a policy that is resumed."""
        self.start_from(policy)
        self.discount = policy.discount

    @abstractmethod
    def start_from(self, values: Policy | Transfer) -> None:
        """Takes values that were learnt or worked out elsewhere."""

    @abstractmethod
    def memory(self) -> dict[str, Any]:
        """All that `recall` needs. The policy's own values may be those of an earlier, better time."""

    @abstractmethod
    def recall(self, memory: dict[str, Any]) -> None:
        """A damaged memory raises one of Python's own errors."""

    def warnings(self) -> list[Diagnostic]:
        return []
