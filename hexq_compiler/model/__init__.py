"""The model that the default method learns.

rules         A decision list, generalised from examples.
rewards       The means of noisy rewards.
factored      One such list for what each action does to each variable.
combinations  Which values have been seen together.
enumeration   The states that the lists lead to, and every outcome in each.
optimum       The best flat policy there, which is the yardstick for exploration and for hierarchies.
"""
