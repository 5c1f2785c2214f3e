"""The options that commands share, and the loading of a program from them."""

import inspect
import json
import math
import random
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import alisp_py
from alisp_py.cli.report import Report
from alisp_py.diagnostics import ALispError

if TYPE_CHECKING:
    pass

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


def _environment_option(*names: str, **settings: Any) -> Any:
    return typer.Option(*names, rich_help_panel="Environment", **settings)


ProgramName = Annotated[str, typer.Argument(metavar="PROGRAM", help="A file, or a bundled program such as taxi.")]
Env = Annotated[
    str | None, _environment_option(metavar="ID", help="A Gymnasium id or file.py:factory, in place of the program's.")
]
EnvArgs = Annotated[
    list[str] | None,
    _environment_option("--env-arg", metavar="KEY=VALUE", help="An argument for the environment. Repeatable."),
]
Gamma = Annotated[
    float | None, _environment_option(parser=_discount, metavar="G", help="The discount, in place of the program's.")
]
EpisodeLimit = Annotated[
    int | None, count_option(least=1, rich_help_panel="Environment", help="Cut episodes short after so many steps.")
]
Seed = Annotated[int, count_option(help="The same seed gives the same result.")]
Constants = Annotated[
    list[str] | None, typer.Option("--constant", metavar="LABEL=VALUE", help="Set a `tune` by hand. Repeatable.")
]
Jobs = Annotated[int, typer.Option("--jobs", "-j", metavar="N", help="Processes to use; -1 is one for each core.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Do the work on this Dask cluster.")]
PolicyOutput = Annotated[Path | None, typer.Option("--output", "-o", metavar="POLICY", help="Save the policy here.")]


def loading_options(
    env: Env = None,
    env_arg: EnvArgs = None,
    gamma: Gamma = None,
    episode_limit: EpisodeLimit = None,
    constant: Constants = None,
) -> dict[str, Any]:
    """The keyword arguments for `alisp_py.load`."""
    pairs = (split_pair(text, "--env-arg") for text in env_arg or ())
    arguments = {key.replace("-", "_"): typed(value) for key, value in pairs}
    constants = {
        label.lower(): _constant(value) for label, value in (split_pair(each, "--constant") for each in constant or ())
    }
    return {"env": env, "env_args": arguments, "gamma": gamma, "episode_limit": episode_limit, "constants": constants}


def _constant(text: str) -> Any:
    from alisp_py.language.compilation.open_constants import plain
    from alisp_py.syntax.reader import read_datum

    with as_usage():
        return plain(read_datum(text))


def loads_program(command: Callable[..., Report]) -> Callable[..., Report]:
    """Turns a command's first parameter, a loaded program, into the argument and the options that load one."""
    shared = inspect.signature(loading_options).parameters

    def loading(program: ProgramName, **options: Any) -> Report:
        given = loading_options(**{name: options.pop(name) for name in shared})
        loaded = alisp_py.load(program, **given)
        seed_globals(options.get("seed") or 0)
        with closing(loaded.environment):
            return command(loaded, **options)

    first, own = inspect.signature(loading).parameters["program"], inspect.signature(command).parameters
    parameters = [first, *list(own.values())[1:], *shared.values()]
    loading.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    loading.__annotations__ = {each.name: each.annotation for each in parameters}
    loading.__doc__ = command.__doc__
    return loading


def seed_globals(seed: int) -> None:
    """For environments that draw from the global generators rather than from their own."""
    import numpy as np

    random.seed(seed)
    np.random.seed(divmod(seed, 2**32))


def split_pair(text: str, option: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (equals and key.strip()):
        raise typer.BadParameter(f"{text!r} is not NAME=VALUE", param_hint=option)
    return key.strip(), value.strip()


def typed(text: str) -> Any:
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
