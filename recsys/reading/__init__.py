"""From users' files, frames and databases to the core types."""
