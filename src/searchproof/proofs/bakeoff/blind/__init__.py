"""Step 2 turns the answers into anonymous packs."""
