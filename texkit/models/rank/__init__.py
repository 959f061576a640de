"""Franceschi et al.: saliency, independence and hypothesis tests, from positives alone."""
