// Passes OpenClaw's events to `evolve hook openclaw`, and tells the server which agent is calling.
// OpenClaw blocks a tool whose hook throws or hangs, so every fault here ends as "no opinion".

import { execFile } from "node:child_process";
import { registerButtons } from "./buttons.js";

/**
 * @typedef {object} Context Each kind of event has its own part of this.
 * @property {string} [agentId]
 * @property {string} [sessionId]
 * @property {string} [sessionKey]
 * @property {string} [workspaceDir]
 * @property {string} [modelId]
 * @property {string} [runtime]
 * @property {string} [trigger]
 * @property {{kind: string}} [inputProvenance]
 * @property {string} [channel]
 * @property {string} [senderId]
 * @property {string} [chatId]
 * @property {string} [conversationId]
 * @typedef {{chatType?: string, spawnedBy?: string}} Session
 * @typedef {{context?: string, block?: boolean, blockReason?: string, ask?: string, params?: object}} Answer
 * @typedef {{content: object[], details?: unknown}} ToolResult
 * @typedef {{toolName: string, toolCallId?: string, params: Record<string, unknown>}} ToolCall
 * @typedef {{toolName: string, toolCallId: string, args: object, threadId?: string, isError?: boolean, result: ToolResult}} ToolOutcome
 * @typedef {object} Agents
 * @property {(config: unknown, agentId: string) => string} resolveAgentWorkspaceDir
 * @property {{getSessionEntry(of: {agentId?: string, sessionKey: string}): Session | undefined}} session
 * @typedef {{enqueueSystemEvent(text: string, to: object): unknown, requestHeartbeat(wake: object): unknown}} System
 * @typedef {object} Api The part of OpenClaw's plugin API that is used here.
 * @property {{mcp?: {servers?: {evolve?: {url?: string}}}, commands?: {ownerAllowFrom?: (string | number)[]}}} config
 * @property {{command?: string, env?: Record<string, string>}} [pluginConfig]
 * @property {{warn(message: string): void}} logger
 * @property {{agent: Agents, system: System}} runtime
 * @property {<E>(name: string, handler: (event: E, ctx: Context) => unknown) => void} on
 * @property {(handler: (event: ToolOutcome, ctx: Context) => unknown, options: object) => void} [registerAgentToolResultMiddleware]
 */

const PATIENCE_MS = 5000;
const OUR_TOOLS = "evolve__";
/** Calls that never finish, such as blocked ones, leave their start time behind. */
const MAX_OPEN_CALLS = 1000;
/** More than OpenClaw lets subagents nest. */
const MAX_ANCESTORS = 8;
const INCOGNITO_KEY = /:(dashboard|subagent|internal-session-effects):incognito-/i;
const GROUP_KEY = /:(group|channel):/;

/** @param {string} [sessionKey] */
const agentOf = (sessionKey) => sessionKey?.match(/^agent:([^:]+):/)?.[1];

/** @param {Api & import("./buttons.js").Api} api */
function register(api) {
  const { command = "evolve", env = {} } = api.pluginConfig ?? {};
  /** @type {Map<string | undefined, number>} */
  const started = new Map();
  // Groups and direct chats can share a session, whose entry then describes the newest message, not the running turn.
  /** @type {Set<string>} */
  const groupChats = new Set();
  /** @type {Set<string | undefined>} */
  const answeringGroup = new Set();

  /**
   * The agent's own workspace. `ctx.workspaceDir` can be a sandbox's copy, and tool events have none.
   * @param {Context} ctx
   */
  function workspaceOf(ctx) {
    const agentId = ctx.agentId ?? agentOf(ctx.sessionKey);
    return agentId ? api.runtime.agent.resolveAgentWorkspaceDir(api.config, agentId) : ctx.workspaceDir;
  }

  /** @param {string} sessionKey */
  function sessionOf(sessionKey) {
    try {
      return api.runtime.agent.session.getSessionEntry({ agentId: agentOf(sessionKey), sessionKey });
    } catch {
      // Rules have to work without it, and the key still tells most groups.
      return undefined;
    }
  }

  /**
   * Who reads the answer. A subagent reports to whoever its parent talks to.
   * @param {string | undefined} sessionKey
   * @returns {{inGroup: boolean, parentSessionKey?: string}}
   */
  function audienceOf(sessionKey, depth = 0) {
    if (!sessionKey || depth > MAX_ANCESTORS) return { inGroup: false };
    const { chatType = "direct", spawnedBy } = sessionOf(sessionKey) ?? {};
    const isGroup = chatType !== "direct" || answeringGroup.has(sessionKey) || GROUP_KEY.test(sessionKey);
    return { inGroup: isGroup || audienceOf(spawnedBy, depth + 1).inGroup, parentSessionKey: spawnedBy };
  }

  /** @type {(ctx: Context) => boolean | undefined} Unknown unless the configuration names the owners. */
  function isOwner({ senderId, channel }) {
    const owners = (api.config.commands?.ownerAllowFrom ?? []).map(String).filter((owner) => owner !== "*");
    if (!senderId || owners.length === 0) return undefined;
    return owners.includes(senderId) || owners.includes(`${channel}:${senderId}`);
  }

  /**
   * @param {string} event
   * @param {Context} ctx
   * @param {object} fields
   * @returns {Promise<Answer>}
   */
  async function tell(event, ctx, fields) {
    const { agentId, sessionId, sessionKey, modelId: model } = ctx;
    const incognito = INCOGNITO_KEY.test(sessionKey ?? "");
    // Rules hold in an incognito thread too. Nothing else of it leaves OpenClaw.
    if (incognito && event !== "before_tool_call") return {};
    const input = JSON.stringify({
      event,
      workspaceDir: workspaceOf(ctx),
      agentId,
      sessionId,
      sessionKey,
      model,
      incognito,
      senderIsOwner: isOwner(ctx),
      ...audienceOf(sessionKey),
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
  async function addLesson({ toolName, toolCallId, args: params, threadId, isError, result }, ctx) {
    const start = started.get(toolCallId);
    started.delete(toolCallId);
    const fields = {
      toolName,
      toolCallId,
      params,
      result: { ...result, isError },
      durationMs: start && Date.now() - start,
      // Codex only reports the results of its own tools, and those come without a thread.
      heard: ctx.runtime !== "codex" || threadId !== undefined,
    };
    const { context } = await tell("after_tool_call", ctx, fields);
    return context
      ? { result: { ...result, content: [...result.content, { type: "text", text: context }] } }
      : undefined;
  }

  /** @type {(event: {channel?: string, isGroup?: boolean}, ctx: Context) => Promise<void>} */
  async function noteGroup({ channel, isGroup }, { conversationId, sessionKey }) {
    if (!isGroup) return;
    groupChats.add(`${channel}:${conversationId}`);
    // The message may join a turn that is already running.
    answeringGroup.add(sessionKey);
  }

  /** @type {(event: {prompt: string, currentUserMessage?: string}, ctx: Context) => Promise<object | undefined>} */
  async function beforePrompt({ prompt, currentUserMessage }, ctx) {
    if (groupChats.has(`${ctx.channel}:${ctx.chatId}`)) answeringGroup.add(ctx.sessionKey);
    else answeringGroup.delete(ctx.sessionKey);
    const fields = { prompt, currentUserMessage, trigger: ctx.trigger, provenance: ctx.inputProvenance?.kind };
    const { context } = await tell("before_prompt_build", ctx, fields);
    return context ? { prependContext: context } : undefined;
  }

  /** @type {(name: string) => (event: {reason?: string}, ctx: Context) => Promise<void>} */
  const report =
    (name) =>
    async ({ reason }, ctx) =>
      void (await tell(name, ctx, { reason }));

  /** @type {(event: {success?: boolean, error?: string}, ctx: Context) => Promise<void>} */
  async function afterTurn({ success, error }, ctx) {
    const { agentId, sessionKey, trigger } = ctx;
    const { blockReason } = await tell("agent_end", ctx, { success, error, trigger });
    if (!blockReason || !sessionKey) return;
    // OpenClaw ignores `before_agent_finalize` once a turn has changed anything, so the session is woken for another.
    const session = { agentId, sessionKey };
    api.runtime.system.enqueueSystemEvent(blockReason, session);
    api.runtime.system.requestHeartbeat({ source: "hook", intent: "immediate", reason: "hook:evolve", ...session });
  }

  api.on("before_dispatch", guarded(noteGroup));
  api.on("before_tool_call", guarded(beforeTool));
  api.on("before_prompt_build", guarded(beforePrompt));
  api.on("agent_end", guarded(afterTurn));
  for (const name of ["session_end", "before_reset", "after_compaction"]) {
    api.on(name, guarded(report(name)));
  }
  // Unlike the after_tool_call hook, middleware is awaited and may change what the model reads.
  api.registerAgentToolResultMiddleware?.(guarded(addLesson), { runtimes: ["openclaw", "codex"] });
  registerButtons(api, { command, env }, warn);
}

export default { id: "evolve", name: "evolve", register };
