"""Recommendations from ratings by PCA with missing values."""
