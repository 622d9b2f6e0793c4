"""The public Python API, which the CLI, the panel and the MCP server use too."""
