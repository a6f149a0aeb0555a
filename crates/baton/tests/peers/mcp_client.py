"""Appeals a fine at the library example with the official MCP client, and prints what it heard."""

import asyncio
import json
import os
from typing import Any

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

URL = f"{os.environ['BATON_URL']}/v1/projects/test/mcp"


async def appeal(client: Client) -> dict[str, Any]:
    tools = (await client.list_tools()).tools
    results = [await client.call_tool("start_conversation", {"message": "I want to appeal a fine"})]
    conversation = results[0].structured_content["conversation_id"]
    for text in ["M-5521", "4 dollars", "I was in hospital"]:
        results.append(await client.call_tool("send_message", {"conversation_id": conversation, "message": text}))
    handed = await client.call_tool("hand_off_to_Fines_Desk", {"handoff": {"member_number": "M-7", "fine_amount": 3}})
    return {
        "version": client.protocol_version,
        "tools": [tool.name for tool in tools],
        "results": [result.structured_content for result in results],
        "handed": handed.structured_content,
    }


async def main() -> None:
    runs = []
    # The two ways in which a client agrees on the protocol's version.
    for mode in ["auto", "legacy"]:
        http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {os.environ['BATON_API_KEY']}"}, timeout=60)
        async with http, Client(streamable_http_client(URL, http_client=http), mode=mode) as client:
            runs.append(await appeal(client))
    print(json.dumps(runs))


asyncio.run(main())
