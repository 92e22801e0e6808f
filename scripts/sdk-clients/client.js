// Makes the calls in calls.json with the official TypeScript SDK: client.js stdio COMMAND | http URL | sse URL.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { SSEClientTransport } from "@modelcontextprotocol/sdk/client/sse.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

/** @param {string} name */
const readJson = (name) => JSON.parse(readFileSync(new URL(name, import.meta.url), "utf8"));

/**
 * @param {string} transport
 * @param {string} target
 */
function open(transport, target) {
  if (transport === "stdio") {
    const env = /** @type {Record<string, string>} */ (process.env);
    return new StdioClientTransport({ command: target, args: ["serve"], env });
  }
  const options = { requestInit: { headers: { Authorization: `Bearer ${process.env.TOKEN}` } } };
  return transport === "http"
    ? new StreamableHTTPClientTransport(new URL("/mcp", target), options)
    : new SSEClientTransport(new URL("/sse", target), options);
}

const [transport, target] = process.argv.slice(2);
const client = new Client({ name: "sdk-clients", version: "1" });
await client.connect(open(transport, target));
// Once it has the list, the SDK checks each result against the tool's output schema.
await client.listTools();

/** @type {{tool: string, arguments: Record<string, unknown>, expected: Record<string, unknown>}[]} */
const calls = readJson("calls.json");
for (const call of calls) {
  const result = await client.callTool({ name: call.tool, arguments: call.arguments });
  assert.ok(!result.isError, JSON.stringify(result));
  for (const [path, expected] of Object.entries(call.expected)) {
    const value = path.split(".").reduce((inside, step) => Reflect.get(Object(inside), step), result.structuredContent);
    assert.equal(value, expected, `${call.tool}: ${path} is ${value}, not ${expected}`);
  }
}
await client.close();
console.log(
  `ok  TypeScript SDK ${readJson("node_modules/@modelcontextprotocol/sdk/package.json").version}  ${transport}`,
);
