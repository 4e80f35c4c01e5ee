"""Step 4: the key is opened, and the best contender is named."""
