"""Learn to find an object from a few examples, in seconds, on a CPU."""

__version__ = "0.1.0"
