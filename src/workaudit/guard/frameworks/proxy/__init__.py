"""`workaudit guard proxy`: the guard between any MCP host and any MCP server."""
