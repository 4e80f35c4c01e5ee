"""How far the answers of two live targets differ."""
