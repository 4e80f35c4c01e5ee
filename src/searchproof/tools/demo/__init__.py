"""`searchproof demo`: an ordinary project, shipped in the package and run as any user's would be."""
