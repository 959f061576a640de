"""Rikert's thesis: near(), clustering, pruning, the three scorers and synthesis."""
