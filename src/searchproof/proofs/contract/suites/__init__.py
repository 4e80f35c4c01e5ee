"""A suite's settings and cases, and the part of each answer that it records."""
