"""Live queues in, snapshot folders out. Collectors state evidence; they decide no verdict."""
