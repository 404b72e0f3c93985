"""Solvers that turn a sparse matrix of ratings into factors."""
