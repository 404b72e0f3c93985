"""What is known of the items: their titles, terms and types, how alike they are, and words."""
