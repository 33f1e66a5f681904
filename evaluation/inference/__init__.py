"""Entailment between captions, and the graphs and descriptiveness scores built on it. Only `nli` imports torch."""

DEFAULT_MODEL = "cross-encoder/nli-MiniLM2-L6-H768"
