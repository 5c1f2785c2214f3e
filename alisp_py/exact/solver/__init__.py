"""The joint process as sparse matrices, and its optimal values. In the order of the work:

    exploring     lists the reachable joint states, from the model's `moves` and within the `limits`,
    process       which make an ordinary decision process (`mdp`), with calls and exits as steps that take no time.
    optimising    finds its optimal values, helped by `sweeping`; `recursive` does so a subroutine at a time.
    decomposing   splits each value into reward, completion and external.
    entries       says which table entry holds each part,
    ranking       and what the runtime would choose from such tables.
    abstracted    solves for the entries themselves, as the annotations pool them, with `lifting`.

`solved` holds these results together, and `solving` is the command. `sampling` stands in for a missing model.
"""
