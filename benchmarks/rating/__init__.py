"""Rating speed, measured in the same way for every tool: `python -m benchmarks.rating`."""
