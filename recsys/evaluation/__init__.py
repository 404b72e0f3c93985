"""Scoring a Recommender on ratings that it has not seen."""
