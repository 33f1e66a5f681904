"""Training runs, and the other work that machines do for captions: their rows, jobs, pages, API and commands."""
