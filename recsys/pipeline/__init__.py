"""From a question to its table: the steps of a list, and predictions."""
