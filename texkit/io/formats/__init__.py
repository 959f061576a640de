"""A file for each annotation format."""
