"""A recorder's store, and the broker that can vouch for its waiting jobs."""
