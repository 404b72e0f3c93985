"""A package, so that `tests.planted` is not shadowed by one that a dependency installs."""
