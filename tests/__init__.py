"""A package, so that no folder of tests takes a top-level name that a test project may use."""
