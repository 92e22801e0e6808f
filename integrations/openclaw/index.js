// Passes OpenClaw's events to `evolve hook openclaw`, and tells the server which agent is calling.
// OpenClaw blocks a tool whose hook throws or hangs, so every fault here ends as "no opinion".

import { execFile } from "node:child_process";
import { registerButtons } from "./buttons.js";

/**
 * @typedef {{agentId?: string, sessionId?: string, sessionKey?: string, workspaceDir?: string, modelId?: string}} Context
 * @typedef {{context?: string, block?: boolean, blockReason?: string, ask?: string, params?: object}} Answer
 * @typedef {{content: object[], details?: unknown}} ToolResult
 * @typedef {{toolName: string, toolCallId?: string, params: Record<string, unknown>}} ToolCall
 * @typedef {{toolName: string, toolCallId: string, args: object, isError?: boolean, result: ToolResult}} ToolOutcome
 * @typedef {object} Api The part of OpenClaw's plugin API that is used here.
 * @property {{mcp?: {servers?: {evolve?: {url?: string}}}}} config
 * @property {{command?: string, env?: Record<string, string>}} [pluginConfig]
 * @property {{warn(message: string): void}} logger
 * @property {{agent: {resolveAgentWorkspaceDir(config: unknown, agentId: string): string}}} runtime
 * @property {<E>(name: string, handler: (event: E, ctx: Context) => unknown) => void} on
 * @property {(handler: (event: ToolOutcome, ctx: Context) => unknown, options: object) => void} [registerAgentToolResultMiddleware]
 */

const PATIENCE_MS = 5000;
const OUR_TOOLS = "evolve__";
/** Calls that never finish, such as blocked ones, leave their start time behind. */
const MAX_OPEN_CALLS = 1000;

/** @param {Api & import("./buttons.js").Api} api */
function register(api) {
  const { command = "evolve", env = {} } = api.pluginConfig ?? {};
  /** @type {Map<string | undefined, number>} */
  const started = new Map();

  /**
   * The agent's own workspace. `ctx.workspaceDir` can be a sandbox's copy, and tool events have none.
   * @param {Context} ctx
   */
  function workspaceOf(ctx) {
    const agentId = ctx.agentId ?? ctx.sessionKey?.match(/^agent:([^:]+):/)?.[1];
    return agentId ? api.runtime.agent.resolveAgentWorkspaceDir(api.config, agentId) : ctx.workspaceDir;
  }

  /**
   * @param {string} event
   * @param {Context} ctx
   * @param {object} fields
   * @returns {Promise<Answer>}
   */
  async function tell(event, ctx, fields) {
    const { agentId, sessionId, sessionKey, modelId: model } = ctx;
    const input = JSON.stringify({
      event,
      workspaceDir: workspaceOf(ctx),
      agentId,
      sessionId,
      sessionKey,
      model,
      ...fields,
    });
    /** @type {string | void} */
    const output = await new Promise((resolve, reject) => {
      // A wrapper's child can keep the pipes open after the kill, so the deadline does not wait for them.
      const deadline = setTimeout(() => {
        child.kill("SIGKILL");
        reject(new Error(`${command} did not answer`));
      }, PATIENCE_MS);
      const child = execFile(command, ["hook", "openclaw"], { env: { ...process.env, ...env } }, (error, stdout) => {
        clearTimeout(deadline);
        return error ? reject(error) : resolve(stdout);
      });
      child.stdin?.on("error", () => {}).end(input);
    }).catch(warn);
    return output?.trim() ? JSON.parse(output) : {};
  }

  /** @param {unknown} error */
  function warn(error) {
    api.logger.warn(`evolve: ${error}; run \`evolve doctor\``);
  }

  /**
   * @template E
   * @param {(event: E, ctx: Context) => Promise<unknown>} handler
   * @returns {(event: E, ctx?: Context) => Promise<unknown>}
   */
  const guarded = (handler) => (event, ctx) => handler(event, ctx ?? {}).catch(warn);

  /** @type {(call: ToolCall, ctx: Context) => Promise<object | undefined>} */
  async function beforeTool({ toolName, toolCallId, params }, ctx) {
    const answer = await tell("before_tool_call", ctx, { toolName, toolCallId, params });
    if (answer.block) return { block: true, blockReason: answer.blockReason };
    if (started.size >= MAX_OPEN_CALLS) started.clear();
    started.set(toolCallId, Date.now());
    if (answer.params) return { params: answer.params };
    // A server at a URL goes by its token, which is bound to one workspace.
    const isRouted = toolName.startsWith(OUR_TOOLS) && !api.config.mcp?.servers?.evolve?.url;
    const routed = isRouted ? { params: { ...params, evolve_workspace: workspaceOf(ctx) } } : undefined;
    return answer.ask ? { ...routed, requireApproval: { title: "evolve", description: answer.ask } } : routed;
  }

  /** @type {(outcome: ToolOutcome, ctx: Context) => Promise<object | undefined>} */
  async function addLesson({ toolName, toolCallId, args: params, isError, result }, ctx) {
    const start = started.get(toolCallId);
    started.delete(toolCallId);
    const fields = {
      toolName,
      toolCallId,
      params,
      result: { ...result, isError },
      durationMs: start && Date.now() - start,
    };
    const { context } = await tell("after_tool_call", ctx, fields);
    return context
      ? { result: { ...result, content: [...result.content, { type: "text", text: context }] } }
      : undefined;
  }

  /** @type {(event: {prompt: string}, ctx: Context) => Promise<object | undefined>} */
  async function beforePrompt({ prompt }, ctx) {
    const { context } = await tell("before_prompt_build", ctx, { prompt });
    return context ? { prependContext: context } : undefined;
  }

  /** @type {(name: string) => (event: {success?: boolean, error?: string}, ctx: Context) => Promise<void>} */
  const report =
    (name) =>
    async ({ success, error }, ctx) =>
      void (await tell(name, ctx, { success, error }));

  api.on("before_tool_call", guarded(beforeTool));
  api.on("before_prompt_build", guarded(beforePrompt));
  for (const name of ["agent_end", "session_end", "after_compaction"]) api.on(name, guarded(report(name)));
  // Unlike the after_tool_call hook, middleware is awaited and may change what the model reads.
  api.registerAgentToolResultMiddleware?.(guarded(addLesson), { runtimes: ["openclaw", "codex"] });
  registerButtons(api, { command, env }, warn);
}

export default { id: "evolve", name: "evolve", register };
