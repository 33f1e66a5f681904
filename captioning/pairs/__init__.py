"""Pairs of an image's references, a simpler and a richer, for two-stage captioners (Liu et al., 2019)."""
