"""The record of who exported, excluded or deleted what."""
