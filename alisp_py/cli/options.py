"""The options that commands share, and the loading of a program from them."""

import inspect
import json
import math
import random
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TypeAlias

import typer

import alisp_py
from alisp_py.cli.report import Report
from alisp_py.diagnostics import ALispError

Command = Callable[..., Report]
Loaded: TypeAlias = "alisp_py.Program"  # in quotes, so that `alisp --help` need not import it

_WORDS = {"true": True, "false": False, "none": None}


def count_option(*names: str, least: int = 0, **settings: Any) -> Any:
    """An option for a whole number, which may be written 1000000, 1_000_000 or 1e6."""

    def parse(text: str) -> int:
        with suppress(ArithmeticError):
            if least <= (number := Decimal(text)) < 2**62 and number == int(number):
                return int(number)
        raise typer.BadParameter(f"{text!r} is not a whole number from {least} to 2^62")

    return typer.Option(*names, parser=parse, metavar="N", **settings)


def _discount(text: str) -> float:
    with suppress(ValueError):
        if 0 <= float(text) <= 1:
            return float(text)
    raise typer.BadParameter(f"{text!r} is not a number from 0 to 1")


def _job_count(jobs: int) -> int:
    if jobs != 1:  # joblib is slow to import
        from alisp_py.api.workers import Workers

        with as_usage():
            Workers(jobs)
    return jobs


ProgramName = Annotated[str, typer.Argument(metavar="PROGRAM", help="A file, or a bundled program such as taxi.")]
Seed = Annotated[int, count_option(help="The same seed gives the same result.")]
Jobs = Annotated[
    int, typer.Option("--jobs", "-j", metavar="N", callback=_job_count, help="Processes; -1 is one for each core.")
]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Do the work on this Dask cluster.")]
PolicyInput = Annotated[Path | None, typer.Option("--policy", metavar="POLICY", help="What training has learnt.")]
plot_option = partial(typer.Option, metavar="PICTURE")
_environment_option = partial(typer.Option, rich_help_panel="Environment")
learner_option = partial(typer.Option, rich_help_panel="Learner", show_default=False)


def learner_settings(
    learning_rate: Annotated[float | None, learner_option(help="Of an entry's first update, or of a network.")] = None,
    decay: Annotated[bool | None, learner_option(help="Let the step size fall, as it does by default.")] = None,
    epsilon: Annotated[float | None, learner_option(help="Explore epsilon-greedily, at this chance.")] = None,
    temperature: Annotated[float | None, learner_option(help="Explore by Boltzmann, cooling from this.")] = None,
    simulate: Annotated[bool | None, learner_option(help="Draw steps from a trusted model, as by default.")] = None,
) -> dict[str, Any]:
    """The keyword arguments for `Program.learner`."""
    return dict(locals())


def loading_options(
    env: Annotated[
        str | None, _environment_option(metavar="ID", help="A Gymnasium id or file.py:factory, not the program's.")
    ] = None,
    env_arg: Annotated[
        list[str] | None, _environment_option(metavar="KEY=VALUE", help="An argument for the environment. Repeatable.")
    ] = None,
    gamma: Annotated[
        float | None, _environment_option(parser=_discount, metavar="G", help="A discount in place of the program's.")
    ] = None,
    episode_limit: Annotated[
        int | None, count_option(least=1, rich_help_panel="Environment", help="Cut episodes short after so many steps.")
    ] = None,
    constant: Annotated[
        list[str] | None, typer.Option(metavar="LABEL=VALUE", help="Set a `tune` by hand. Repeatable.")
    ] = None,
) -> dict[str, Any]:
    """The keyword arguments for `alisp_py.load`."""
    pairs = (split_pair(text, "--env-arg") for text in env_arg or ())
    arguments = {key.replace("-", "_"): argument_value(value) for key, value in pairs}
    pairs = (split_pair(text, "--constant") for text in constant or ())
    constants = {label.lower(): _constant(value) for label, value in pairs}
    return {"env": env, "env_args": arguments, "gamma": gamma, "episode_limit": episode_limit, "constants": constants}


def _constant(text: str) -> Any:
    from alisp_py.language.compilation.open_constants import plain
    from alisp_py.syntax.reader import read_datum

    with as_usage():
        return plain(read_datum(text))


def option_group(name: str, group: Callable[..., Any]) -> Callable[[Command], Command]:
    """Puts the options that `group` takes in place of a command's parameter, which then gets what `group` returns."""
    shared = inspect.signature(group).parameters

    def decorate(command: Command) -> Command:
        def invoke(**options: Any) -> Report:
            gathered = group(**{key: options.pop(key) for key in shared})
            return command(**options, **{name: gathered})

        own = [each for each in inspect.signature(command).parameters.values() if each.name != name]
        parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (*own, *shared.values())]
        return _presented_as(invoke, command, parameters)

    return decorate


def loads_program(command: Command) -> Command:
    """Turns a command's parameter `program`, a loaded program, into the argument and the options that load one."""

    def load(program: ProgramName, loading: dict[str, Any], **options: Any) -> Report:
        loaded = alisp_py.load(program, **loading)
        _seed_globals(options.get("seed") or 0)
        with closing(loaded.environment):
            return command(program=loaded, **options)

    name = inspect.signature(load).parameters["program"]
    _, *others = inspect.signature(command).parameters.values()
    return option_group("loading", loading_options)(_presented_as(load, command, [name, *others]))


def _presented_as(function: Command, command: Command, parameters: list[inspect.Parameter]) -> Command:
    """typer makes a command's options from its signature, and its help from its documentation."""
    function.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    function.__annotations__ = {each.name: each.annotation for each in parameters}
    function.__doc__ = command.__doc__
    return function


def _seed_globals(seed: int) -> None:
    """Some environments draw from the global generators rather than from their own."""
    import numpy as np

    random.seed(seed)
    np.random.seed(divmod(seed, 2**32))


def split_pair(text: str, option: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (equals and key.strip()):
        raise typer.BadParameter(f"{text!r} is not NAME=VALUE", param_hint=option)
    return key.strip(), value.strip()


def argument_value(text: str) -> Any:
    """true, false and none in any case, a number, or JSON. Anything else is a string."""
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    with suppress(ValueError):
        return int(text)
    with suppress(ValueError):
        return float(text) if math.isfinite(float(text)) else text
    if not text.startswith(("[", "{", '"')):
        return text
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise typer.BadParameter(f"{text!r} starts like JSON but is not: {error}", param_hint="--env-arg") from None


@contextmanager
def as_usage() -> Iterator[None]:
    """What the Python interface refuses here is a fault of the command line."""
    try:
        yield
    except ALispError as error:
        first = error.diagnostics[0]
        raise typer.BadParameter("; ".join((first.message, *first.hints))) from None
