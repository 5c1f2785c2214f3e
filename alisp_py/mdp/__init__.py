"""Markov chains and decision processes on sparse matrices. It knows nothing of programs.

decision_process   `Mdp`, and the one-step operations on it: backups and greedy policies.
counts             The `Mdp` that some observed steps suggest.
graph              What the graph alone decides: end components, almost-sure options and proper policies.
value_iteration    A good policy, quickly.
policy_iteration   The best policy, exactly.
optimum            Both together, in a way that is right at discount 1 too.
linear_system      The equations of a fixed policy, by factors or by iteration.
markov_chain       The value of a fixed policy, with or without a time limit.
discount_search    The discount whose policy earns most within a time limit.
"""
