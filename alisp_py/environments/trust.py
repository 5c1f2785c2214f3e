"""Whether an environment's model may stand in for its `step`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import gymnasium
from gymnasium import wrappers

from alisp_py.environments.action_masks import Illegal
from alisp_py.environments.actions import Action
from alisp_py.environments.factory import Env, reproducibly
from alisp_py.environments.model import Model, ModelError
from alisp_py.environments.model_test import probe
from alisp_py.environments.published_models import missing_actions, publishes_model, read_model
from alisp_py.environments.worlds.world import World

if TYPE_CHECKING:
    from alisp_py.environments.boundary import Environment

# These pass on actions, observations, rewards and termination as they are.
OBSERVERS = (
    gymnasium.Wrapper,
    wrappers.TimeLimit,
    wrappers.OrderEnforcing,
    wrappers.PassiveEnvChecker,
    wrappers.RecordEpisodeStatistics,
    wrappers.RecordVideo,
    wrappers.RenderCollection,
    wrappers.HumanRendering,
)


def layers(env: Env) -> Iterator[Env]:
    """The wrappers from the outside in, and then the environment itself."""
    while isinstance(env, gymnasium.Wrapper):
        yield env
        env = env.env
    yield env


def missing_from_model(env: Env, actions: Sequence[Action]) -> dict[int, Illegal]:
    """For each state of `P`, the actions that it leaves out. They are illegal, however the others turn out."""
    try:
        return missing_actions(_publisher(env)[1], actions)
    except ModelError:
        return {}


def _publisher(env: Env) -> tuple[int, Env]:
    """The layer that publishes a model, after its depth."""
    stack = list(layers(env))
    depth = next((i for i, layer in enumerate(stack) if publishes_model(layer)), None)
    if depth is None:
        raise ModelError("it publishes neither `P` with `initial_state_distrib` nor a `transition_model`")
    for wrapper in stack[:depth]:
        if not any(_behaves_as(wrapper, observer) for observer in OBSERVERS):
            raise ModelError(f"the wrapper {type(wrapper).__name__} may change what the model inside it describes")
    return depth, stack[depth]


def trusted_model(environment: Environment) -> Model:
    """The environment's model. Raises ModelError, or the ALispError that got in the way, if there is none to trust."""
    depth, publisher = _publisher(environment.gym)
    if isinstance(publisher, World) and _behaves_as(publisher, World):
        return publisher  # its step is a draw from its model
    with reproducibly(0):
        model = read_model(publisher, environment.layout, environment.actions)
        twin = environment.twin(render_mode=None) if environment.gym.render_mode else environment.twin()
        try:
            probe(model, twin.around(list(layers(twin.gym))[depth]), environment.time_limit)
        finally:
            twin.close()
    return model


def _behaves_as(layer: Env, kind: type[Env]) -> bool:
    return all(getattr(getattr(layer, name), "__func__", None) is getattr(kind, name) for name in ("step", "reset"))
