"""Use cases that span several features. The command line, hooks and MCP server call these."""
