"""The verdict, the metrics and the tables of a run."""
