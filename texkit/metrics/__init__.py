"""Measuring a model, and setting its thresholds: ROC, matching boxes, and AP."""
