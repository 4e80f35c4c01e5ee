"""The knee: the highest load at which search is both fast and right."""
