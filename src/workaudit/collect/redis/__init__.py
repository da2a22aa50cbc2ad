"""What the queues in Redis share."""
