"""Whether a wrapper or a subclass stands between an environment's model and its `step`."""

from __future__ import annotations

import dis
import inspect
from collections.abc import Sequence

from alisp_py.environments.action_masks import Illegal
from alisp_py.environments.actions import Action
from alisp_py.environments.model import ModelError
from alisp_py.environments.published_models import missing_actions
from alisp_py.environments.wrappers import OBSERVERS, Env, behaves_as, layers

MODEL_NAMES = frozenset({"P", "transition_model", "outcomes"})


def missing_from_model(env: Env, actions: Sequence[Action]) -> dict[int, Illegal]:
    """For each state of `P`, the actions that it leaves out. They are illegal, however the others turn out."""
    try:
        return missing_actions(_publisher(env)[1], actions)
    except ModelError:
        return {}


def trusted_depth(env: Env) -> int:
    """How many wrappers lie around the layer that publishes a model. Raises ModelError if the model is void."""
    depth, publisher = _publisher(env)
    if "step" in vars(publisher) and not behaves_as(publisher, type(publisher)):
        raise ModelError("its `step` has been replaced")
    classes = type(publisher).__mro__
    steppers = [index for index, kind in enumerate(classes) if _implements_step(kind)]
    source = next((index for index, kind in enumerate(classes) if _defines_model(kind)), 0)
    if len(steppers) > 1 and steppers[0] < source:
        raise ModelError(
            f"{classes[steppers[0]].__name__} overrides `step`, "
            f"which may change what the model of {classes[source].__name__} describes"
        )
    return depth


def _publisher(env: Env) -> tuple[int, Env]:
    for depth, layer in enumerate(layers(env)):
        # None of the layer's code is run, so a wrapper that forwards attributes publishes nothing.
        if any(inspect.getattr_static(layer, name, None) is not None for name in ("transition_model", "P")):
            for wrapper in list(layers(env))[:depth]:
                if not behaves_as(wrapper, *OBSERVERS):
                    name = type(wrapper).__name__
                    raise ModelError(f"the wrapper {name} may change what the model inside it describes")
            return depth, layer
    raise ModelError("it publishes neither `P` with `initial_state_distrib` nor a `transition_model`")


def _implements_step(kind: type) -> bool:
    step = vars(kind).get("step")
    if step is None or kind.__module__ == "gymnasium.core" or getattr(step, "__isabstractmethod__", False):
        return False
    return not (inspect.isfunction(step) and step.__code__.co_names == ("NotImplementedError",))


def _defines_model(kind: type) -> bool:
    """Whether the class itself has a model as a member, or assigns one in a method."""
    methods = [inspect.unwrap(member) for member in vars(kind).values() if inspect.isfunction(member)]
    assigned = {each.argval for method in methods for each in dis.Bytecode(method) if each.opname == "STORE_ATTR"}
    return not MODEL_NAMES.isdisjoint({*vars(kind), *assigned})
