"""The command line. Its commands and flags are made from the settings, so none is declared here."""

from searchproof.cli.app import main

__all__ = ["main"]
