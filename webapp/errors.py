class UserError(Exception):
    """A problem that the user can put right. Pages, the API, jobs and commands show its message as it is."""
