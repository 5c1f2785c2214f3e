"""HEXQ (Hengst 2002): from an environment that can only be stepped to a readable ALisp program.

>>> import hexq_compiler
>>> found = hexq_compiler.discover("worlds/rooms")
>>> [level.variables for level in found.levels]
[['position'], ['room']]
"""

from hexq_compiler.discovery import Discovery, discover, policy_path
from hexq_compiler.output.report import LevelReport, VariableReport

__all__ = ["Discovery", "LevelReport", "VariableReport", "discover", "policy_path"]
