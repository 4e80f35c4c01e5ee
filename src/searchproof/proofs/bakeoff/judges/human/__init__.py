"""`human` and `human:NAME`: a person grades the lists on a local page."""
