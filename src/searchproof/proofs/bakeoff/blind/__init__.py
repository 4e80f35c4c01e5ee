"""Step 2: the answers as anonymous packs."""
