"""Logs a lesson and finds it again. Needs `pip install mcp`, and `evolve` on the PATH: client.py WORKSPACE."""

import asyncio
import os
import sys

from mcp import Client, StdioServerParameters


async def main(workspace: str) -> None:
    server = StdioServerParameters(command="evolve", args=["serve", "--workspace", workspace], env=dict(os.environ))
    async with Client(server) as client:
        lesson = {"type": "error", "summary": "The export is in UTC", "suggested_action": "Convert it to local time"}
        await client.call_tool("self_improvement_log", lesson)
        found = await client.call_tool("search_learnings", {"query": "wrong times in the export"})
        for hit in found.structured_content["results"]:
            print(f"{hit['ref']}: {hit['summary']} -> {hit['suggested_action']}")


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
