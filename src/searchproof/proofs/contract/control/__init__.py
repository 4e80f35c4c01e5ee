"""A check against a control: its answers take the place of the golden files, and differences are looked for."""
