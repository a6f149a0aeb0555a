"""A book catalogue on the official MCP SDK, for the interop tests."""

import sys

from mcp.server import MCPServer
from pydantic import BaseModel

server = MCPServer("catalogue")


class Book(BaseModel):
    shelf: str
    copies: int


@server.tool()
def find_book(isbn: str) -> Book:
    if isbn == "000":
        raise ValueError("no such book")
    return Book(shelf=f"S-{isbn}", copies=3)


@server.tool()
def double(n: int) -> int:
    return 2 * n


server.run(transport="streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
