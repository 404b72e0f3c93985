"""The command line: it calls the public API and formats what that returns."""
