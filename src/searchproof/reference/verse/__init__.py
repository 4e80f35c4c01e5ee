"""The verse engine: finds a line from the way people quote it."""
