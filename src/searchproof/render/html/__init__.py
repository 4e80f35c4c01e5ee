"""A report as one HTML page that needs no network, or as a fragment for a notebook."""
