"""Step 1 collects each contender's answers."""
