"""P(like): the solvers, the choice of rank, drift, neighbours and the fold-in."""
