"""The core types: ids, the catalogue, events and histories, and ways to split them."""
