"""Turns a network's word probabilities into captions: greedily, by sampling and by beam search."""
