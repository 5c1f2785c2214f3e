"""What a model allows: exact values, proofs of safety and derived annotations.

    solver    `solve`: lists the joint states and finds their values. The rest builds on its `Solved`.
    explain   `explain`: shows those values for one choice.
    safety    `check`: whether the annotations pool only what may be pooled.
    items     What an annotation could list. It serves the hints of `check`, and `abstract`.
    derive    `abstract`: finds annotations, writes them into the text, and has them proved.

The ALisp paper is Andre and Russell, "State Abstraction for Programmable Reinforcement Learning Agents", AAAI 2002.
"""
