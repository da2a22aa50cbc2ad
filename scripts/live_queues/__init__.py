"""Real queues with real workers, for the collectors' tests and soak run. Each module also runs a worker."""
