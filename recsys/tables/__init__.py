"""PCA and completion for any wide table of numbers."""
