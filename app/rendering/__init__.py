"""Turns conversations into text and safe HTML, for the panel, the terminal, the MCP server and the exports."""
