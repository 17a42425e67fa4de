"""Warnings that entry points issue."""


class ConvergenceWarning(UserWarning):
    """A solver stopped before its stop test fired. The reported gap still holds."""
