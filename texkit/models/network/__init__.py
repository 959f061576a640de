"""A frozen, pretrained filter bank under a small head: the detector for any object."""
