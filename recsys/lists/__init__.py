"""From a query to a list: candidates, their scores, and the re-ranking."""
