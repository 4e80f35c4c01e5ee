"""What a live suite's ranking follows: it is fitted when recording, and again at each check."""
