"""Whether annotations are safe. The argument is made on the exact solution, in four steps:

    proving      Optimal options may tie, so each part of a value is known only as a range over the ties.
    equality     Members of a reward or completion entry must be equal (the paper's P-, R- and C-equivalence). Then the
                 inside of every option is learnt rightly, and only external values can be off.
    mixtures     By how much they can be off, whichever mixture of its members each pooled entry settles on.
    ordering     No such error may put a worse option level with the best (E-equivalence). Then the learner's choices
                 stay optimal, as `mixtures` assumed. `passing` says which options the learner considers at all.

So the optimum is a fixed point of learning under every mixture. That it is the only one is not shown.

Pairs of options that the last step cannot clear are suspects, and `refuting` looks for a mixture that swaps one.
`judging` draws the verdict, `reporting` words the counterexamples, and `safety` is the command.

Beside these, `invariance` tests the paper's stronger condition SSR, `hiding` asks whether `defstate` pools anything,
and `doubting` allows for sampling error when there is no model.
"""
