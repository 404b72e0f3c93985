"""What the factors mean, what is like an item, and why it is recommended."""
