"""Records, verdicts, statistics and words: what every other layer speaks."""
