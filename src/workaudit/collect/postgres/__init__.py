"""Queues in Postgres tables. Each is four queries."""
