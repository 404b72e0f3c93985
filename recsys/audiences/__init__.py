"""Lists turned around: who will choose an item, and who gets the items that are scarce."""
