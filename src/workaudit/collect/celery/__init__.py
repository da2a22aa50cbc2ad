"""A Celery app on a Redis broker."""
