"""Step 1: each contender's answers."""
