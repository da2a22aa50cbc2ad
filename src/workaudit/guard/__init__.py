"""Run each tool call at most once. The public names are exported by `workaudit`."""
