"""The library as MCP tools, over stdio or streamable HTTP."""
