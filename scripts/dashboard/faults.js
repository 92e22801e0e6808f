// Sequences in which a dashboard is easily wrong, each in a scratch home of its own.

import assert from "node:assert/strict";
import { execFileSync, execSync } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, cpSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { dirname, join } from "node:path";
import { Sample } from "./sample.js";

const OLD = "Address the job to the user's chat.";
const ENTRIES = `# Errors

## [ERR-20260301-001] kettle

**Status**: pending (waits for a new seal)
**Owner**: the night shift

### Summary
The kettle drips

### Error
~~~
drip drip
~~~
It only does so when it is full.

### Metadata
- Reproducible: yes
- Related Files: kettle.md

### Follow-up Error
Tape made it worse.

## [ERR-20260302-001] floor

**Status**: pending

### Summary
The floor is wet

### Metadata
- See Also: ERR-20260301-001
`;

/** A sample, and a page that is signed in to its dashboard. */
class Visit {
  /**
   * @param {Sample} sample
   * @param {import("playwright-core").Page} page
   */
  constructor(sample, page) {
    this.sample = sample;
    this.page = page;
    this.origin = "";
  }

  /** @param {string} path */
  async open(path, workspace = 1) {
    if (!this.origin) {
      const link = new URL(this.sample.evolve("dashboard").url);
      await this.page.goto(link.href);
      this.origin = link.origin;
    }
    await this.page.goto(`${this.origin}/w/${workspace}${path}`);
  }

  /** @param {string} name */
  async press(name) {
    await Promise.all([this.page.waitForEvent("load"), this.button(name).click()]);
  }

  /** @param {string} name */
  async follow(name) {
    await Promise.all([this.page.waitForEvent("load"), this.page.getByRole("link", { name }).first().click()]);
  }

  /** @param {string} name */
  button(name) {
    return this.page.getByRole("button", { name, exact: true }).first();
  }

  /**
   * Sends a button's form twice at once, as two quick taps can, and shows the page that follows.
   * @param {string} name
   */
  async tapTwice(name) {
    const { action, form } = await this.button(name).evaluate((/** @type {HTMLButtonElement} */ button) => {
      const own = /** @type {HTMLFormElement} */ (button.form);
      const fields = [...new FormData(own, button)].map(([field, value]) => [field, String(value)]);
      return { action: own.getAttribute("action"), form: Object.fromEntries(fields) };
    });
    const tap = () => this.page.request.post(`${this.origin}${action}`, { form, maxRedirects: 0 });
    await Promise.all([tap(), tap()]);
    await this.page.reload();
    assert.equal(await this.page.getByRole("alert").count(), 0, await this.text());
  }

  async text() {
    return (await this.page.locator("main").innerText()).replace(/\s+/g, " ");
  }

  /** @param {string[]} parts */
  async shows(...parts) {
    const text = await this.text();
    for (const part of parts) assert.ok(text.includes(part), `"${part}" is not in: ${text}`);
  }

  /**
   * @param {string} path In the workspace.
   * @param {string} content
   */
  write(path, content) {
    mkdirSync(dirname(join(this.sample.workspace, path)), { recursive: true });
    writeFileSync(join(this.sample.workspace, path), content);
  }

  /** @param {number} count Open entries, each followed by a closed one. */
  writeEntries(count) {
    const entry = (/** @type {number} */ at) =>
      `## [LRN-20260301-${at + 100}] tea\n**Status**: ${at % 2 ? "resolved" : "pending"}\n### Summary\nKettle note ${at}\n\n`;
    this.write(".learnings/LEARNINGS.md", Array.from({ length: 2 * count }, (_, at) => entry(at)).join(""));
  }

  patch(old_string = OLD, new_string = "Address the job to the chat's bare number.") {
    const patch = { skill: "cron-delivery", rationale: "Jobs failed.", old_string, new_string };
    return this.sample.agent([["propose_patch", patch]]);
  }

  /** @param {string} id */
  status(id) {
    return this.sample.evolve("show", id).status;
  }
}

/** @type {Record<string, (visit: Visit) => Promise<void>>} */
const SEQUENCES = {
  async "an entry is shown whole, and its kin are linked both ways"(visit) {
    visit.write(".learnings/ERRORS.md", ENTRIES);
    await visit.open("/lessons/ERR-20260301-001");
    await visit.shows("the night shift", "when it is full", "Reproducible: yes", "kettle.md", "Tape made it worse");
    await visit.follow("The floor is wet");
    await visit.page.getByRole("link", { name: "ERR-20260301-001" }).waitFor();
    await visit.follow("The kettle drips");
    await visit.page.getByRole("heading", { name: "The kettle drips" }).waitFor();
  },

  async "resolving and reopening keeps a remark, and leaves no line behind"(visit) {
    visit.write(".learnings/ERRORS.md", ENTRIES);
    await visit.open("/lessons/ERR-20260301-001");
    await visit.tapTwice("Resolve");
    assert.equal(visit.status("ERR-20260301-001"), "resolved (waits for a new seal)");
    await visit.press("Reopen");
    assert.equal(readFileSync(join(visit.sample.workspace, ".learnings/ERRORS.md"), "utf8"), ENTRIES);
  },

  async "ticks stay with their entries after going back"(visit) {
    visit.writeEntries(5);
    await visit.open("/lessons?status=open");
    await visit.follow("Select all");
    for (const id of ["LRN-20260301-104", "LRN-20260301-102"]) await visit.page.getByLabel(`Select ${id}`).uncheck();
    await visit.follow("Kettle note 8");
    await visit.press("Resolve");
    await visit.page.goBack();
    await visit.page.goBack();
    await visit.press("Resolve selected");
    const statuses = [100, 102, 104, 106, 108].map((at) => visit.status(`LRN-20260301-${at}`));
    assert.deepEqual(statuses, ["resolved", "pending", "pending", "resolved", "resolved"]);
  },

  async "an entry that was promoted meanwhile is left and named"(visit) {
    visit.writeEntries(3);
    await visit.open("/lessons?status=open&all=true");
    visit.sample.evolve("update", "LRN-20260301-102", "--status", "promoted");
    await visit.press("Resolve selected");
    await visit.shows("Set 2 lessons to resolved", "Left LRN-20260301-102");
    assert.equal(visit.status("LRN-20260301-102"), "promoted");
  },

  async "a search is filtered before it is capped, and says so"(visit) {
    visit.writeEntries(300);
    await visit.open("/lessons?q=kettle&status=open");
    await visit.shows("The best 100 matches", "100 listed, 100 open");
  },

  async "the overview has the retrospective's figures, and days lead to each other"(visit) {
    for (const day of [9, 10, 12]) visit.sample.session(day, 2);
    visit.sample.evolve("ingest", join(visit.sample.home, "transcripts"));
    const [{ headline, sections, replay }] = visit.sample.evolve("retrospective").retrospectives;
    await visit.open("");
    assert.equal(replay.repeats, 2);
    await visit.shows(...headline.split("\n"), sections[0].points[0].split("\n")[0].replace(/^\[\w+\] /, ""));
    await visit.open("/reviews/2026-03-12");
    await visit.follow("Previous day");
    await visit.shows("10 March", "Repeated mistakes 1", "Next day");
  },

  async "a double tap is one action, and a vote can be changed"(visit) {
    await visit.patch();
    await visit.open("/proposals/P-1");
    await visit.tapTwice("Approve");
    await visit.tapTwice("Bad");
    await visit.shows("0 good, 0 neutral, 1 bad");
    await visit.press("Good");
    await visit.shows("1 good, 0 neutral, 0 bad");
    await visit.open("/trials");
    await visit.tapTwice("Roll back");
    assert.equal(visit.status("P-1"), "reverted");
  },

  async "a note outlasts the rewording of another patch"(visit) {
    await visit.patch();
    await visit.patch(OLD, "Name the chat.");
    for (const [id, field, button] of [
      ["P-1", "Or tell the agent", "Send back"],
      ["P-2", "Reword it", "Propose this wording"],
    ]) {
      await visit.open(`/proposals/${id}`);
      await visit.page.getByText("Modify", { exact: true }).click();
      await visit.page.getByLabel(field).fill(`Words for ${id}.`);
      await visit.tapTwice(button);
    }
    const notes = visit.sample.evolve("status").sent_back.map((/** @type {{note: string}} */ { note }) => note);
    assert.deepEqual(notes, ["Words for P-1."]);
  },

  async "an edit in a shell has no known author"(visit) {
    await visit.patch();
    visit.sample.evolve("approve", "P-1", "--yes");
    appendFileSync(visit.sample.skill, "\nA line from a shell.\n");
    await visit.open("/proposals/P-1");
    await visit.press("Roll back");
    await visit.open("/system");
    const row = await visit.page.getByRole("row").filter({ hasText: "edited outside" }).innerText();
    assert.match(row, /skills\/cron-delivery\/SKILL\.md[\s\S]*unknown/);
    const { events } = visit.sample.evolve("events");
    assert.equal(events.find((/** @type {{event: string}} */ { event }) => event === "edited_outside").who, "unknown");
  },

  async "a trial shows the true rate before, and what it leaves out"(visit) {
    await visit.sample.uses("ppccc");
    await visit.patch();
    await visit.open("/proposals/P-1");
    await visit.press("Approve");
    await visit.shows("Before 40%", "2 of 5 passed", "without the 4 uses that prompted the change");
  },

  async "uses of a user's skill in another workspace count"(visit) {
    const { sample } = visit;
    cpSync(sample.skill, join(sample.home, ".claude/skills/cron-delivery/SKILL.md"));
    rmSync(dirname(sample.skill), { recursive: true });
    await visit.patch();
    sample.evolve("approve", "P-1", "--yes");
    [sample.workspace, sample.now] = [join(sample.home, "other"), "2026-03-25T13:00:00Z"];
    mkdirSync(sample.workspace);
    await sample.uses("ppc");
    await visit.open("/trials");
    await visit.shows("2 of 3 passed");
  },

  async "a queued change starts on resuming"(visit) {
    await visit.patch();
    await visit.patch("name: cron-delivery", "name: cron-delivery\nlicense: MIT");
    for (const id of ["P-1", "P-2"]) visit.sample.evolve("approve", id, "--yes");
    await visit.open("/system");
    await visit.press("Pause");
    visit.sample.evolve("rollback", "P-1");
    assert.equal(visit.status("P-2"), "approved");
    await visit.press("Resume");
    assert.equal(visit.status("P-2"), "trial");
  },

  async "a chat that refuses the token is named, with the way out"(visit) {
    const refusal = JSON.stringify({ ok: false, error_code: 401, description: "Unauthorized" });
    const telegram = createServer((_, response) => response.writeHead(401).end(refusal)).listen(0, "127.0.0.1");
    await once(telegram, "listening");
    const { port } = /** @type {import("node:net").AddressInfo} */ (telegram.address());
    visit.sample.configure(`[telegram]\ntoken = "1:a"\nchat_id = 1001\napi_url = "http://127.0.0.1:${port}"`);
    await visit.sample.agent([["daily_review", { send: true }]]).finally(() => telegram.close().closeAllConnections());
    await visit.open("");
    await visit.shows("cannot be sent", "401");
    await visit.open("/system");
    await visit.shows("config.toml", "evolve doctor", "blocked");
    assert.doesNotMatch(await visit.text(), /running normally/);
  },

  async "a damaged ledger is named, and resuming goes on from there"(visit) {
    await visit.patch();
    const damage = "DROP TRIGGER ledger_no_update; UPDATE ledger SET who = 'someone' WHERE seq = 1";
    const script = "import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript(sys.argv[2])";
    execFileSync("python3", ["-c", script, join(visit.sample.home, ".evolve/evolve.db"), damage]);
    await visit.open("/system");
    await visit.shows("No change is made while record 1 of the ledger is altered", "evolve verify");
    assert.doesNotMatch(await visit.text(), /running normally/);
    await visit.press("Resume");
    await visit.shows("running normally");
  },

  async "the command to share a review exports this workspace"(visit) {
    const { sample } = visit;
    sample.evolve("log", "--summary", "A lesson of the first");
    const other = join(sample.home, "my other");
    mkdirSync(other);
    sample.evolve("log", "--summary", "A lesson of the second", "--workspace", other);
    await visit.open("/reviews/today", 2);
    symlinkSync(sample.binary, join(sample.home, "evolve"));
    const command = await visit.page.locator(".heading code").innerText();
    execSync(command, { cwd: sample.workspace, env: { ...sample.env, PATH: sample.home }, stdio: "ignore" });
    assert.match(readFileSync(join(sample.workspace, "review.html"), "utf8"), /of the second/);
  },

  async "the evaluator's figures come before Approve"(visit) {
    visit.write("evaluate.sh", `echo '{"precision": 0.9, "time_s": 1}'`);
    visit.sample.configure('[evolution]\nevaluator = "/bin/sh evaluate.sh"');
    await visit.patch();
    await visit.open("/proposals/P-1");
    assert.equal(await visit.button("Approve").count(), 0);
    await visit.press("Run the evaluator");
    await visit.shows("precision 0.90 → 0.90");
    await visit.press("Approve");
    assert.equal(visit.status("P-1"), "trial");
  },

  async "a line of the briefing is opened, edited, muted and forgotten"(visit) {
    for (const day of [9, 10]) visit.sample.session(day, 1);
    visit.sample.evolve("ingest", join(visit.sample.home, "transcripts"));
    const told = () => visit.sample.evolve("briefing").moments[0].text;
    await visit.open("/briefing");
    await visit.follow("openclaw cron add");
    await visit.shows("Failed openclaw cron add", "must be a numeric chat ID", "Worked openclaw cron add");
    await visit.page.getByText("Edit or forget").click();
    await visit.page.getByLabel("What to do").fill("Drop the prefix.");
    await visit.press("Save");
    assert.match(told(), /Drop the prefix/);
    await visit.press("Mute");
    assert.doesNotMatch(told(), /Drop the prefix/);
    await visit.page.getByText("Edit or forget").click();
    await visit.page.getByLabel("I want it gone").check();
    await visit.press("Forget");
    assert.deepEqual(visit.sample.evolve("list").entries, []);
  },
};

/**
 * @param {import("playwright-core").Browser} browser
 * @param {string} binary
 * @param {(name: string, work: () => Promise<void>) => Promise<void>} step
 */
export async function faults(browser, binary, step) {
  for (const [name, sequence] of Object.entries(SEQUENCES)) {
    const visit = new Visit(new Sample(binary), await browser.newPage());
    try {
      await step(name, () => sequence(visit));
    } finally {
      await visit.page.close();
      visit.sample.evolve("dashboard", "--stop");
      rmSync(visit.sample.home, { recursive: true });
    }
  }
}
