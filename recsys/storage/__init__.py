"""How things are kept on disk: the model file's container, SQLite, tables, and safe writing."""
