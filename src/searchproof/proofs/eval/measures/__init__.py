"""The measures, and the ranking of a run that they are computed from."""
