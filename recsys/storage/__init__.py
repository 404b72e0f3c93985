"""What is written to disk: models, profiles and tables."""
