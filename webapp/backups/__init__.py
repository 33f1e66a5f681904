"""Backups of the database, the files and the secret key, and the upgrades that make one first."""
