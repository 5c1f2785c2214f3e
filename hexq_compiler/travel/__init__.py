"""Getting to the states where tries are wanted, by a model that is still being learnt."""
