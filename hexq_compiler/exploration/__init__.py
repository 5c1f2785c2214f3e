"""How the default method gathers experience.

directed        Fits a model and plays a round by it, until the rule for stopping holds.
contexts        What is worth trying: an action under some variables' values.
rounds          Makes those tries, and follows the best policy.
nearest_try     The path to the nearest state where a try is needed.
level_by_level  The same by HEXQ's levels alone, for a world with too many states to list.
"""
