"""Makes the calls in calls.json with the official Python SDK: client.py stdio COMMAND | http URL | sse URL."""

import asyncio
import json
import os
import sys
from importlib.metadata import version
from pathlib import Path

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client


async def main(transport: str, target: str) -> None:
    headers = {"Authorization": f"Bearer {os.environ.get('TOKEN')}"}
    async with httpx2.AsyncClient(headers=headers) as http:
        if transport == "stdio":
            client = Client(StdioServerParameters(command=target, args=["serve"], env=dict(os.environ)))
        elif transport == "http":
            client = Client(streamable_http_client(f"{target}/mcp", http_client=http))
        else:
            client = Client(sse_client(f"{target}/sse", headers=headers))
        async with client:
            await make_calls(client)
            print(f"ok  Python SDK {version('mcp')}  {transport}  MCP {client.protocol_version}")


async def make_calls(client: Client) -> None:
    """The SDK itself checks each result against the tool's output schema."""
    for call in json.loads(Path(__file__).with_name("calls.json").read_text()):
        result = await client.call_tool(call["tool"], call["arguments"])
        assert not result.is_error, result
        for path, expected in call["expected"].items():
            value = result.structured_content
            for step in path.split("."):
                value = value[int(step) if step.isdigit() else step]
            assert value == expected, f"{call['tool']}: {path} is {value!r}, not {expected!r}"


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
