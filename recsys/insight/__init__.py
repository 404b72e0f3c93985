"""What the factors mean, and why a film is recommended."""
