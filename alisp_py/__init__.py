"""ALisp for Python: write what you know of an agent as a Lisp program, and learn the rest.

>>> import alisp_py
>>> training = alisp_py.load("taxi").train(200_000)
>>> training.value > 4.9
True
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from alisp_py.api.policies import Entry as Entry
    from alisp_py.api.program import Program as Program
    from alisp_py.api.program import load as load
    from alisp_py.api.program import loads as loads
    from alisp_py.diagnostics import ALispError as ALispError
    from alisp_py.diagnostics import Diagnostic as Diagnostic
    from alisp_py.experiments.compare import compare as compare
    from alisp_py.experiments.comparison import Comparison as Comparison
    from alisp_py.joint.policy import Policy as Policy
    from alisp_py.language.analysis.analyse import analyse as analyse
    from alisp_py.learning.evaluation import Evaluation as Evaluation

# Imported on first use, so that `alisp --help` and `alisp fmt` need not wait for Gymnasium.
_HOMES = {
    "ALispError": "diagnostics",
    "Diagnostic": "diagnostics",
    "Entry": "api.policies",
    "Evaluation": "learning.evaluation",
    "Policy": "joint.policy",
    "Program": "api.program",
    "Comparison": "experiments.comparison",
    "analyse": "language.analysis.analyse",
    "compare": "experiments.compare",
    "load": "api.program",
    "loads": "api.program",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def load_ipython_extension(shell: Any) -> None:
    """What `%load_ext alisp_py` calls."""
    import_module(f"{__name__}.notebook.extension").load_into(shell)


def __dir__() -> list[str]:
    return __all__
