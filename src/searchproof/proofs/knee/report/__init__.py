"""The verdict, the findings and the tables of a run."""
