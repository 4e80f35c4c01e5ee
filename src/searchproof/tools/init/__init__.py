"""`searchproof init`: from a live target to a config that works."""
