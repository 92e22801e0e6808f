// Passes OpenCode's events to `evolve hook opencode`. `evolve init` fills in LAUNCH.
// OpenCode blocks a call whose hook throws, so every fault here ends as "no opinion".

import { execFile } from "node:child_process";

/**
 * @typedef {Record<string, unknown>} Args
 * @typedef {{context?: string, block?: string, args?: Args, notice?: string}} Answer
 * @typedef {{tool: string, sessionID: string, callID: string}} Call
 * @typedef {{type: string, text?: string}} Content
 * @typedef {{output?: string, content?: Content[], metadata?: {exit?: number | null}}} Result
 * @typedef {{status: string, input: Args, error?: string}} State
 * @typedef {Content & Partial<Call> & {id: string, messageID: string, synthetic?: boolean, state?: State}} Part
 * @typedef {{id: string, sessionID: string, model?: {modelID: string}}} Message
 * @typedef {{id: string, parentID?: string}} Session
 * @typedef {{name: string, data?: {message?: string}}} Fault
 * @typedef {{type: string, properties: {sessionID?: string, info?: Session, part?: Part, error?: Fault}}} BusEvent
 * @typedef {object} Client The part of OpenCode's client that is used here.
 * @property {{get(request: object): Promise<{data?: Session}>}} session
 * @property {{showToast(request: object): Promise<unknown>}} tui
 * @property {{log(request: object): Promise<unknown>}} app
 */

/** @type {{command: string, env: Record<string, string>}} */
const LAUNCH = { command: "evolve", env: {} };
const PATIENCE_MS = 5000;
/** A server can run for weeks, so each map forgets its oldest entries. */
const MAX_REMEMBERED = 1000;
/** @type {Record<string, string | undefined>} */
const SESSION_EVENTS = {
  "session.idle": "idle",
  "session.error": "error",
  "session.compacted": "compacted",
  "session.deleted": "deleted",
};

/**
 * @template V
 * @param {Map<string, V>} map
 * @param {string} key
 * @param {V} value
 */
function remember(map, key, value) {
  map.delete(key);
  map.set(key, value);
  const [oldest] = map.keys();
  if (map.size > MAX_REMEMBERED) map.delete(oldest);
}

/** @type {(event: object) => Promise<Answer>} */
async function runHook(event) {
  /** @type {string} */
  const output = await new Promise((resolve, reject) => {
    const input = JSON.stringify(event);
    const options = { env: { ...process.env, ...LAUNCH.env } };
    const child = execFile(LAUNCH.command, ["hook", "opencode"], options, (error, stdout) => {
      clearTimeout(deadline);
      return error ? reject(error) : resolve(stdout);
    });
    // A wrapper's child can keep the pipes open after the kill, so the deadline does not wait for them.
    const deadline = setTimeout(() => {
      child.kill("SIGKILL");
      reject(new Error(`${LAUNCH.command} did not answer`));
    }, PATIENCE_MS);
    child.stdin?.on("error", () => {}).end(input);
  });
  return (output.trim() && JSON.parse(output)) || {};
}

/** @type {(parts: Content[]) => string} */
const textOf = (parts) => parts.flatMap(({ type, text }) => (type === "text" ? [text] : [])).join("\n");

/** @param {{client: Client, directory: string}} host */
export async function Evolve({ client, directory }) {
  /** @type {Map<string, string | undefined>} */
  const parents = new Map();
  /** @type {Map<string, string | undefined>} */
  const models = new Map();
  /** @type {Map<string, number>} */
  const started = new Map();
  /** @type {Map<string, Promise<Answer>>} The answers to calls that threw, by part. */
  const failures = new Map();
  /** @type {Promise<unknown>} OpenCode does not wait for handlers of its bus, so their reports queue here. */
  let reports = Promise.resolve();

  /** @type {(error: unknown) => undefined} */
  function warn(error) {
    const body = { service: "evolve", level: "warn", message: `evolve: ${error}; run \`evolve doctor\`` };
    client.app.log({ body }).catch(() => {});
  }

  /** @type {(id: string) => Promise<string>} */
  async function rootOf(id) {
    if (!parents.has(id)) {
      const { data } = await client.session.get({ path: { id }, signal: AbortSignal.timeout(PATIENCE_MS) });
      if (data) remember(parents, id, data.parentID);
    }
    const parent = parents.get(id);
    return parent ? rootOf(parent) : id;
  }

  /** @type {(event: string, id: string, fields: object) => Promise<Answer>} */
  async function tell(event, id, fields) {
    try {
      const session = await rootOf(id);
      const subagent = session === id ? undefined : id;
      const answer = await runHook({ event, directory, session, subagent, model: models.get(id), ...fields });
      if (answer.notice) {
        client.tui.showToast({ body: { title: "evolve", message: answer.notice, variant: "info" } }).catch(warn);
      }
      return answer;
    } catch (error) {
      warn(error);
      return {};
    }
  }

  /** @type {typeof tell} */
  function report(event, id, fields) {
    const answer = reports.then(() => tell(event, id, fields));
    reports = answer;
    return answer;
  }

  /** @type {(call: Call) => string} Some providers repeat call ids across sessions. */
  const keyOf = ({ sessionID, callID }) => `${sessionID} ${callID}`;

  /** @type {(call: Call) => object} */
  function finish(call) {
    const start = started.get(keyOf(call));
    started.delete(keyOf(call));
    return { tool: call.tool, call_id: call.callID, duration_ms: start && Math.max(0, Date.now() - start) };
  }

  /** @type {(input: unknown, output: {message: Message, parts: Part[]}) => Promise<void>} */
  async function onPrompt(_, { message, parts }) {
    const { id: messageID, sessionID, model } = message;
    remember(models, sessionID, model?.modelID);
    const typed = parts.filter((part) => !part.synthetic);
    const synthetic = typed.length === 0;
    // A compaction has to be known before evolve decides what this context lacks.
    await reports;
    const fields = { message_id: messageID, prompt: textOf(synthetic ? parts : typed), synthetic };
    const { context } = await tell("prompt", sessionID, fields);
    if (!context) return;
    // Parts are read in the order of their ids.
    const id = `${parts.at(-1)?.id ?? `prt_${messageID}`}evolve`;
    parts.push({ id, sessionID, messageID, type: "text", text: context, synthetic: true });
  }

  /** @type {(call: Call, output: {args: Args}) => Promise<string | undefined>} Gives the reason to block. */
  async function beforeCall(call, { args }) {
    const answer = await tell("before_call", call.sessionID, { tool: call.tool, call_id: call.callID, args });
    if (typeof answer.block === "string") return answer.block;
    remember(started, keyOf(call), Date.now());
    if (answer.args && typeof answer.args === "object") {
      // The tool gets this very object, so assigning another would change nothing.
      for (const key of Object.keys(args)) delete args[key];
      Object.assign(args, answer.args);
    }
  }

  /** @type {(call: Call & {args: Args}, result: Result) => Promise<void>} */
  async function afterCall(call, result) {
    const output = result.output ?? textOf(result.content ?? []);
    const fields = { ...finish(call), args: call.args, output, exit_code: result.metadata?.exit };
    const { context } = await tell("after_call", call.sessionID, fields);
    if (!context) return;
    // An MCP tool's result is still in the protocol's form.
    if (result.content) result.content.push({ type: "text", text: context });
    else result.output = `${output}\n\n${context}`;
  }

  /** @type {(part: Part) => void} A call that throws skips `tool.execute.after`, and shows only in its part. */
  function noteFailure({ id, tool, sessionID, callID, state }) {
    if (state?.status !== "error" || !tool || !sessionID || !callID) return;
    const call = { tool, sessionID, callID };
    if (!started.has(keyOf(call))) return;
    remember(failures, id, report("after_call", sessionID, { ...finish(call), args: state.input, error: state.error }));
  }

  /** @type {(input: unknown, output: {messages: {parts: Part[]}[]}) => Promise<void>} */
  async function beforeRequest(_, { messages }) {
    // These are copies, so each request needs the lessons again.
    for (const part of messages.flatMap(({ parts }) => parts)) {
      noteFailure(part);
      const context = (await failures.get(part.id))?.context;
      if (context && part.state) part.state = { ...part.state, error: `${part.state.error}\n\n${context}` };
    }
  }

  /** @type {(input: {event: BusEvent}) => Promise<void>} */
  async function onEvent({ event: { type, properties } }) {
    const { sessionID, info, part, error } = properties;
    if (part) noteFailure(part);
    // A deleted session cannot be looked up any more.
    if (info && type.startsWith("session.")) remember(parents, info.id, info.parentID);
    const name = SESSION_EVENTS[type];
    if (name && sessionID) await report(name, sessionID, { error_name: error?.name, error: error?.data?.message });
  }

  /**
   * @template I, O, R
   * @param {(input: I, output: O) => Promise<R>} handler
   * @returns {(input: I, output: O) => Promise<R | undefined>}
   */
  const guarded = (handler) => (input, output) => handler(input, output).catch(warn);

  return {
    "chat.message": guarded(onPrompt),
    /** @type {(call: Call, output: {args: Args}) => Promise<void>} */
    "tool.execute.before": async (call, output) => {
      const reason = await guarded(beforeCall)(call, output);
      if (reason) throw new Error(reason);
    },
    "tool.execute.after": guarded(afterCall),
    "experimental.chat.messages.transform": guarded(beforeRequest),
    event: guarded(onEvent),
    dispose: () => reports,
  };
}
