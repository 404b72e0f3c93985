"""From files, frames and databases to tables of named columns."""
