"""The tools for an agent that speaks MCP."""
