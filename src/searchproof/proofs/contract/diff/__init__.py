"""How an answer differs from its golden record."""
