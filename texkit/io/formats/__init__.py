"""Annotation formats, a file each. `registry` lists them, and the other files serve them all."""
