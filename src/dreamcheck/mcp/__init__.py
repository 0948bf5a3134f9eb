"""The MCP server: the protocol in `server`, and what it offers in `tools`."""
