"""Step 4 opens the key, and names the best contender."""
