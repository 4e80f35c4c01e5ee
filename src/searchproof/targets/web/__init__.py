"""Web search providers. Each file knows one wire format, and the failures that its status codes hide."""
