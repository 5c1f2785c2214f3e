"""Programs whose subroutines are named by their effect. They go beyond the paper, as its section 8 proposes.

effects      Which variables are a position, which effects a good policy brings about, and by which exits.
subroutines  The ways to arrange those subgoals as a program.
options      What a subroutine does from each state, as the option models of Sutton, Precup and Singh (1999).
walks        Solves the subroutines that choose among actions.
tables       Solves those that choose among calls, and finds what their values depend on.
"""
