"""HEXQ (Hengst 2002): from an environment that can only be stepped to a readable ALisp program.

`discovering.py` is the pipeline. A `search` builds a model (`modelling`) and its `hierarchy`, and uses them to `travel`
to what is still unknown. The `output` is written from the last hierarchy.

>>> import hexq_compiler
>>> found = hexq_compiler.discover("worlds/rooms")
>>> [level.variables for level in found.levels]
[['position'], ['room']]
"""

from hexq_compiler.discovery import Discovery, policy_path
from hexq_compiler.emit.report import LevelReport, VariableReport
from hexq_compiler.pipeline import discover

__all__ = ["Discovery", "LevelReport", "VariableReport", "discover", "policy_path"]
