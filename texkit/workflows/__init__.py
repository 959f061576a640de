"""What the commands and the Python API both call."""
