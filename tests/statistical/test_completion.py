"""The search for rules does not depend on luck, nor on having all of its budget."""

import alisp_py


def test_a_network_for_cartpole_becomes_two_rules():
    program = alisp_py.loads('(environment "CartPole-v1") (defun root () (choice push (action 0) (action 1)))')
    policy = program.train(10_000, seed=2).policy
    for seed in range(2):
        completion = program.complete(policy, steps=50_000, seed=seed)
        assert (completion.rules, completion.diagnostics) == (2, [])


def test_subgoals_that_tie_but_for_rounding_still_get_their_preconditions():
    program = alisp_py.load("discovered-office")
    completion = program.complete(program.solve().policy)
    assert (completion.mean_return, completion.diagnostics) == (1, [])
