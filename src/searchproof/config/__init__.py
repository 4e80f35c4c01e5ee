"""Settings. Each is declared once, and that gives its flag, its config key and its keyword argument."""
