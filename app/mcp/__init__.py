"""The MCP server, which lets an agent search and read the archive."""
