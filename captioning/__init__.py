"""Machines write captions: recipes, networks, decoding and training, and the runs that put them to work."""
