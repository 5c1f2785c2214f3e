"""Programs whose subroutines are named by their effect. They go beyond the paper, as its section 8 proposes.

effects      Which variables are a position, which effects a good policy brings about, and by which exits.
subroutines  Arranges those subgoals as a program.
steps        What an action or a call does from each state.
tables       What is stored of that.
walks        Solves the subroutines that choose among actions.
solver       Solves those that choose among calls, and finds what their values depend on.
"""
