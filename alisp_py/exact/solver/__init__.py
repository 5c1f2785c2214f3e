"""The joint process as sparse matrices, and its optimal values. In the order of the work:

    enumeration     lists the reachable joint states from the model's `transitions`, within the `limits`.
    process         They make an ordinary decision process, with calls and exits as steps that take no time.
    recursive       solves it a subroutine at a time, where `alisp_py.mdp` solves it whole.
    time_limit      picks a discount where the goal is the mean return.
    decomposition   splits each value into reward, completion and external (equations 1 to 3).
    entries         says which table entry holds each part,
    greedy          and what the runtime would choose from such tables.
    abstracted      solves for the entries themselves (equations 4 to 7), with `lifted` and `pseudo_rewards`.

`solved` holds these results together, and `solve` is the command. `size_estimate` refuses a large problem early,
`sampled_model` stands in for a missing model, and `team_enumeration` and `team_process` are for threads.
"""
