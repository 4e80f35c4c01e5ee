"""What is typed: rows as they stand, misquotes, attack files and generated attacks."""
