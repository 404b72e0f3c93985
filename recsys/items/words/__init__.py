"""Asking in words: from a request to how well each item fits it."""
