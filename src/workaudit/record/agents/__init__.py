"""Hooks for agent frameworks. Each turns runs, delegations and tool calls into the work of work.py."""
