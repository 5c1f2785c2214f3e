"""Whether annotations are safe. The argument is made on the exact solution, in five steps:

    proof             Optimal options may tie, so each part of a value is known only as a range over the ties.
    prc_equivalence   Members of a reward or completion entry must be equal (Definitions 1 and 2 of the ALisp paper).
                      Then the inside of every option is learnt rightly, and only external values can be off.
    external_errors   By how much they can be off, whichever mixture of its members each pooled entry settles on.
    e_equivalence     No such error, and no pseudo-reward, may put a worse option level with the best (Definition 3).
                      So the optimum is a fixed point of learning.
    uniqueness        There is no other fixed point. This may rest on the condition of `ssr` (Definition 4).

Pairs of options that `e_equivalence` cannot clear are suspects, and `counterexamples` looks for a mixture that swaps
one. `verdict` draws the conclusion, `report` words the counterexamples, and `check` is the command.

Where there is no model, `sampling_error` keeps the counterexamples that sampling cannot explain.
"""
