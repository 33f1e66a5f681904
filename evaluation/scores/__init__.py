"""Stored scores, the leaderboard and the comparison of two systems.

`boards` says what a split is scored on, `scoring` stores each system's per-image statistics, and `leaderboard` reads
them. Nothing is ever marked stale: a score records its inputs, and counts only while they are the current ones.
"""
