"""Boxes and detections, their overlaps and suppression, and resampling."""
