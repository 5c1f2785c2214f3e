"""The joint process as sparse matrices, and its optimal values. In the order of the work:

    enumeration            lists the reachable joint states from the model, within the `limits`.
    process                They make an ordinary decision process, with calls and exits as steps that take no time.
    recursive              solves it a subroutine at a time, where `alisp_py.mdp` solves it whole.
    decomposition          splits each value into reward, completion and external (equations 1 to 3, Theorem 1).
    entries                says which table entry holds each part,
    greedy                 and what the runtime would choose from such tables.
    decomposed_iteration   solves for the entries themselves (equations 4 to 7, Theorems 2 and 4), through `lifted`.
    solved                 holds these results together.
    time_limit             seeks the best mean return, where that is the goal.

`solve` is the command. `size_estimate` refuses a large problem early, and `sampled_model` stands in for a missing
model. `teams` has only what is different for threads.
"""
