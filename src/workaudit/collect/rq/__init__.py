"""RQ's keys in Redis."""
