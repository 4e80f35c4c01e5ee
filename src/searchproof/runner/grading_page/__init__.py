"""The page on which a person grades, blind: lists for a bake-off, and single hits for `eval`."""
