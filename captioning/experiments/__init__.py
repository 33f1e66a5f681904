"""Named sets of recipes and seeds, which end in one table."""
