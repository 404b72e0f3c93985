"""Files to tables, and ids to rows."""
