"""A model in service: its journal, its live view, updates, erasure, and measurements."""
