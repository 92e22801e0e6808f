// A scratch home with the demo's workspace, and seventeen scripted days of its agent's work.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdirSync, mkdtempSync, realpathSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";

const REPOSITORY = join(import.meta.dirname, "../..");
const CHAT_ERROR = "Error: Telegram recipient must be a numeric chat ID";
export const MARKUP = '<script>document.title = "ran"</script><img src=x onerror="document.title = 1">';

export class Sample {
  /** @param {string} binary */
  constructor(binary) {
    this.binary = binary;
    this.home = realpathSync(mkdtempSync(join(tmpdir(), "evolve-dashboard-")));
    this.workspace = join(this.home, "sample");
    this.skill = join(this.workspace, "skills/cron-delivery/SKILL.md");
    this.now = "2026-03-25T12:00:00Z";
    mkdirSync(join(this.home, ".evolve"));
    this.configure("");
    cpSync(join(REPOSITORY, "memory"), join(this.workspace, "memory"), { recursive: true });
    cpSync(join(REPOSITORY, "examples/cron-delivery/SKILL.md"), this.skill);
  }

  /** @param {string} more */
  configure(more) {
    const config = `${more}\n[embedding]\nprovider = "none"\n[schedule]\nslow_loop = "off"\n`;
    writeFileSync(join(this.home, ".evolve/config.toml"), config);
  }

  get env() {
    const { home, workspace, now } = this;
    const places = { HOME: home, EVOLVE_HOME: join(home, ".evolve"), CLAUDE_CONFIG_DIR: join(home, ".claude") };
    return { ...places, EVOLVE_WORKSPACE: workspace, EVOLVE_NOW: now, TZ: "UTC" };
  }

  /** @param {string[]} args */
  evolve(...args) {
    const printed = execFileSync(this.binary, [...args, "--json"], { env: this.env, encoding: "utf8", stdio: "pipe" });
    return JSON.parse(printed);
  }

  /**
   * Makes the calls as an agent does, over MCP.
   * @param {[string, object][]} calls
   */
  async agent(calls) {
    const server = spawn(this.binary, ["serve"], { env: this.env, stdio: ["pipe", "pipe", "inherit"] });
    const answers = createInterface(server.stdout)[Symbol.asyncIterator]();
    /** @type {(id: number, method: string, params: object) => Promise<void>} */
    const ask = async (id, method, params) => {
      server.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id, method, params })}\n`);
      const { value = "{}" } = await answers.next();
      const { result } = JSON.parse(value);
      if (!result || result.isError) throw new Error(value);
    };
    try {
      const clientInfo = { name: "sample", version: "1" };
      await ask(0, "initialize", { protocolVersion: "2025-06-18", capabilities: {}, clientInfo });
      server.stdin.write('{"jsonrpc":"2.0","method":"notifications/initialized"}\n');
      for (const [at, [name, args]] of calls.entries()) await ask(at + 1, "tools/call", { name, arguments: args });
    } finally {
      server.stdin.end();
      await once(server, "exit");
    }
  }

  /** @param {string} pattern One letter for each use of the skill: `p` passed, `c` was corrected. */
  uses(pattern) {
    const outcomes = [...pattern].map((letter) => (letter === "p" ? "pass" : "user_corrected"));
    return this.agent(outcomes.map((outcome) => ["record_signal", { skill: "cron-delivery", outcome }]));
  }

  /** Leaves P-1 on trial and P-2 pending. */
  async play() {
    const failures = [3, 4, 2, 3, 4, 2, 3, 2, 1, 2, 2, 1, 2, 1, 0, 1, 0];
    for (const [at, count] of failures.entries()) this.session(9 + at, count);
    this.now = "2026-03-20T12:00:00Z";
    await this.uses("pccpccpcpc");
    const summary = "Telegram cron delivery fails because the chat id has a prefix";
    const fix = ["--suggested-action", "Pass the bare number: --to 1001"];
    const first = this.evolve("log", "--type", "error", "--summary", summary, "--error", CHAT_ERROR, ...fix);
    this.evolve("log", "--summary", "Cron expressions run in the gateway's time zone unless --tz is given");
    this.now = "2026-03-22T12:00:00Z";
    const repeat = "The weekly report was not delivered to the chat";
    const again = this.evolve("log", "--type", "error", "--summary", repeat, "--error", CHAT_ERROR);
    this.evolve("update", first.id, "--verdict", "helped");
    const patch = {
      skill: "cron-delivery",
      title: "Use the bare chat id",
      rationale: "Two jobs failed on a prefixed chat id.",
      old_string: "Address the job to the user's chat.",
      new_string: "Address the job to the chat's bare number, with no `user:` prefix.",
      evidence: [first.id, again.id],
    };
    await this.agent([["propose_patch", patch]]);
    this.evolve("approve", "P-1", "--yes");
    this.now = "2026-03-24T12:00:00Z";
    await this.uses("ppcppppp");
    this.now = "2026-03-25T12:00:00Z";
    this.evolve("ingest", join(this.home, "transcripts"));
    const rule = {
      message: "Give --to the chat's bare number",
      rationale: "A prefixed chat id keeps failing.",
      action: "warn",
      tool: "Bash",
      field: "command",
      operator: "contains",
      pattern: "--to user:",
      evidence: [first.id],
    };
    await this.agent([["propose_rule", rule]]);
    this.evolve("review");
    this.now = "2026-03-25T13:00:00Z";
  }

  /**
   * Writes a Claude Code transcript of one session in March.
   * @param {number} day
   * @param {number} failures
   */
  session(day, failures) {
    const [sessionId, start] = [`session-${day}`, Date.UTC(2026, 2, day, 9)];
    /** @type {[string, unknown][]} */
    const turns = [["user", "Set up the scheduled reports"]];
    for (let at = 0; at < 14 + 4 * failures; at++) {
      const [id, fails] = [`${sessionId}-${at}`, at % 4 === 0 && at / 4 < failures];
      const adds = fails || (at % 4 === 1 && (at - 1) / 4 < Math.max(failures, 1));
      const job = `openclaw cron add --name report-${at - (at % 4)} --to ${fails ? "user:" : ""}1001`;
      const command = adds ? job : `cat reports/${day}-${at}.md`;
      const content = fails ? `Exit code 1\n${CHAT_ERROR}` : "Done";
      turns.push(["assistant", [{ type: "tool_use", id, name: "Bash", input: { command } }]]);
      turns.push(["user", [{ type: "tool_result", tool_use_id: id, content, is_error: fails }]]);
    }
    if (failures < 4) turns.push(["assistant", [{ type: "text", text: "The reports are scheduled." }]]);
    const records = turns.map(([type, content], at) => {
      const [uuid, timestamp] = [`${sessionId}-turn-${at}`, new Date(start + 2000 * at).toISOString()];
      const message = { id: uuid, role: type, content };
      return `${JSON.stringify({ type, sessionId, uuid, timestamp, cwd: this.workspace, message })}\n`;
    });
    mkdirSync(join(this.home, "transcripts"), { recursive: true });
    writeFileSync(join(this.home, "transcripts", `${sessionId}.jsonl`), records.join(""));
  }
}
