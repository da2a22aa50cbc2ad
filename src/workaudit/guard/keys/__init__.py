"""Which action a call is: its key, what else must match, and what it may be a repeat of."""
