"""A stored run, and what was lost or gained since."""
