"""What is chosen together: counts within baskets, complements, and the cart's blend."""
