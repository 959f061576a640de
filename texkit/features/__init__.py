"""Measurements of images: pyramids and parent vectors, codes, ranklets."""
