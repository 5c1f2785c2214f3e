"""HEXQ (Hengst 2002): from an environment that can only be stepped to a readable ALisp program.

`pipeline` reads from top to bottom. The default method gathers experience (`exploration`) and learns a `model` from
it. Of the programs that this suggests, `selection` keeps the smallest that is good, and `emit` writes that out.

The steps of the paper are `ordering` (section 4.1), `exits` and `regions` (4.2), `levels` (4.3), `sub_mdps` (5) and
`stationarity` (6.1), and `paper` runs them as it does. Section 6.2 is the runtime's `hierarchical_greedy`.
`subgoals` goes beyond them.

>>> import hexq_compiler
>>> found = hexq_compiler.discover("worlds/rooms")
>>> [level.variables for level in found.levels]
[['position'], ['room']]
"""

from hexq_compiler.discovery import Discovery, policy_path
from hexq_compiler.emit.report import LevelReport, VariableReport
from hexq_compiler.pipeline import discover

__all__ = ["Discovery", "LevelReport", "VariableReport", "discover", "policy_path"]
