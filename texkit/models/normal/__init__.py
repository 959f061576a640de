"""Inspection: how far each place of an image lies from the good samples."""
