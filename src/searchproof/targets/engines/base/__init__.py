"""What the adapters are built from. Each engine itself is one file in the folder above."""
