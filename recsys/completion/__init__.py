"""P(like): the solvers, the choice of rank, drift, neighbours and the fold-in.

Ratings are standardised, so no constant here depends on their scale.
"""
