class WorkauditError(Exception):
    """The base of every error that workaudit raises on purpose. Its text is written for the user."""
