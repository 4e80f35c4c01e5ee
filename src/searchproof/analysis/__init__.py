"""Pure logic that every proof shares: which row a hit is, what a tie is, and how two rankings differ."""
