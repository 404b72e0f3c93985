"""The trained model: what it holds, how it is trained and updated, and its file."""
