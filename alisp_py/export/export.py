"""From a program and its policy to the text of a Python file."""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import count
from types import SimpleNamespace
from typing import Any

from gymnasium import Space, spaces

from alisp_py.atomic_write import write_whole
from alisp_py.diagnostics import ALispError
from alisp_py.environments.action_masks import maskable
from alisp_py.environments.boundary import Environment
from alisp_py.environments.pettingzoo import Agents
from alisp_py.export import standalone
from alisp_py.export.objects import ObjectWriter
from alisp_py.joint.fingerprint import Fingerprint
from alisp_py.joint.greedy import Greedy, TableReader
from alisp_py.joint.greedy_policy import greedy_for
from alisp_py.joint.policy import Policy
from alisp_py.joint.schemes import Scheme
from alisp_py.joint.task import Task
from alisp_py.language.compilation.linker import choices_in
from alisp_py.language.ir import Call
from alisp_py.language.runtime import deep_stack

HEADER = '''"""An agent exported from ALisp for Python. It needs only {needs}.

    agent = Agent()
    agent.reset()                            # whenever the environment is reset
    action = agent.act(observation, info)    # at each step

To change it, change its program and export again.
"""

'''


@dataclass(repr=False)
class Export:
    """`needs` lists the packages that the file imports from outside the standard library."""

    text: str
    needs: list[str]

    def save(self, path: str | os.PathLike[str]) -> None:
        write_whole(path, self.text)

    def to_json(self) -> dict[str, Any]:
        return {"needs": self.needs, "bytes": len(self.text.encode())}

    def __repr__(self) -> str:
        return f"size         {len(self.text.encode()) / 1000:,.0f} kB\nneeds        {_needs(self.needs)}"


@deep_stack
def export(task: Task, policy: Policy | None) -> Export:
    # A copy has met no states, so nothing but the program goes into the file.
    greedy = greedy_for(task.copy(), policy or _no_policy(task))
    menus, task = greedy.menus, greedy.menus.task
    linked = task.flat if menus.scheme.flat else task.linked
    for function in linked.running():
        if function.acts:
            menus.machine.routine(function)
    if isinstance(greedy.stored, TableReader):
        listed = [[*name, rows] for name, rows in greedy.stored.tables.items()]
        greedy.stored.tables = standalone.PackedTables(json.dumps(listed, separators=(",", ":")))  # type: ignore[assignment]
    boundary = _boundary(task.environment)
    agent = standalone.TeamAgent if task.threaded else standalone.SingleAgent
    writer = ObjectWriter(
        task.compiler.runtime, _stand_ins(greedy, boundary), {(agent.__module__, agent.__name__): "Agent"}
    )
    writer.copier.attributes |= {"act", "reset"}
    needs = [] if isinstance(greedy.stored, TableReader) else ["numpy"]
    writer.user_python.libraries.update(needs)
    text = writer.text(agent, {"_greedy": greedy, "_boundary": boundary, "_personal": bool(task.environment.agents)})
    return Export(HEADER.format(needs=_needs(needs)) + text, needs)


def _needs(packages: list[str]) -> str:
    return "the standard library" + (" and NumPy" if packages else "")


def _no_policy(task: Task) -> Policy:
    """An empty policy, which will do only for a finished program."""
    linked = task.require_root()
    left = [(each.label.name, each.span) for function in linked.running() for each in choices_in(function)]
    left += [(label, each.span) for label, each in task.tunable.items()]
    if left:
        label, span = left[0]
        hints = ["pass --policy, or export the program that `alisp complete` writes"]
        raise ALispError(f"`{label}` is still open, so this program needs a policy", span, hints=hints)
    return Policy(Fingerprint.of(task, Scheme()), Scheme(), "export", {})


def _stand_ins(greedy: Greedy, boundary: standalone.Boundary) -> dict[int, Any]:
    """Replacements, by identity, for the objects that lead to the compiler or to Gymnasium."""
    task, runtime = greedy.menus.task, greedy.menus.machine.runtime
    running = task.linked.reach([*task.linked.running(), *task.linked.features.values()])
    sites = (site for each in running for site in each.calls_and_actions)
    calls_values = any(isinstance(site, Call) and not site.callee for site in sites)  # as `funcall` does
    names = sorted({name for each in running for name in each.quoted}, key=str) if calls_values or task.threaded else []
    definitions = {name: task.compiler.function_definition(name) for name in names}
    functions = {name: task.compiler.function_of(each) for name, each in definitions.items() if each}
    parts = {name: getattr(task, name) for name in ("states", "action", "action_text")}
    parts["effectors"] = task.effectors if task.threaded else None
    settings = {name: value for name, value in vars(task).items() if isinstance(value, int | float)}
    return {
        id(task): SimpleNamespace(**parts, **settings),
        id(task.environment): boundary,
        id(greedy.menus.frame_counter): SimpleNamespace(count=standalone.ignore),
        id(runtime.function_named): partial(standalone.lookup, functions),
    }


def _boundary(environment: Environment) -> standalone.Boundary:
    boundary, agents = standalone.Boundary(), environment.agents
    boundary.read, boundary.write = _reader(environment.gym.observation_space), _writer(environment.gym.action_space)
    boundary.maskable, boundary.find_mask = maskable(environment.action_shape), standalone.mask_in_info
    if agents and all(isinstance(each, spaces.Discrete) for each in agents):
        sizes = {name: int(each.n) for name, each in zip(agents.names, agents, strict=True)}
        boundary.find_mask = partial(standalone.masks_of_agents, sizes)
    boundary.missing = {state: illegal for state, illegal in environment.missing_from_model.items() if illegal}
    boundary.spaces, boundary.continuous = environment.layout.text, environment.continuous
    return boundary


def _reader(space: Space[Any]) -> Callable[[Any], Any]:
    if parts := _parts(space, _reader):
        return partial(standalone.read_agents if isinstance(space, Agents) else standalone.read_parts, parts)
    if isinstance(space, spaces.Box | spaces.MultiDiscrete | spaces.MultiBinary):
        return partial(standalone.read_array, float if space.dtype.kind == "f" else int, space.shape)
    return int if isinstance(space, spaces.Discrete) else str


def _writer(space: Space[Any]) -> Callable[[Any], Any]:
    if parts := _parts(space, _writer):
        is_keyed = isinstance(space, Agents | spaces.Dict)
        return partial(standalone.write_dict if is_keyed else standalone.write_tuple, parts)
    return int if isinstance(space, spaces.Discrete) else partial(standalone.write_array, str(space.dtype))


def _parts(space: Space[Any], convert: Callable[[Any], Any]) -> dict[Any, Any]:
    """Converts each part of a space. The keys are agents' names, positions or a Dict's keys, in the program's order."""
    if isinstance(space, spaces.Tuple):
        return dict(zip(space.names if isinstance(space, Agents) else count(), map(convert, space), strict=False))
    return {key: convert(space[key]) for key in sorted(space.spaces, key=str)} if isinstance(space, spaces.Dict) else {}
