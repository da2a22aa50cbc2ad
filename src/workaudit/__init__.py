"""Account for every accepted work id, and do each effect once."""

from workaudit.errors import WorkauditError

__all__ = ["WorkauditError"]
