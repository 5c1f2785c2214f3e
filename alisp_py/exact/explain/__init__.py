"""`explain`: the three parts of each option of a choice, in the states that the user asks for."""
