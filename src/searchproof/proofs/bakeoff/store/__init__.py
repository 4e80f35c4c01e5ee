"""The files in a bake-off's folder."""
