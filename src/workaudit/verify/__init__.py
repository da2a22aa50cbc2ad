"""Check the deliverables of completed work with Great Expectations. No verdict depends on the result."""
