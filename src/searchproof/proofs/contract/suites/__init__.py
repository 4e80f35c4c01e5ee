"""What a suite asks, and which part of each answer it holds."""
