// Uses the dashboard as its owner does, and checks the files and the command line for what it changed.

import assert from "node:assert/strict";
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";
import { faults } from "./faults.js";
import { MARKUP, Sample } from "./sample.js";

const [binary, screenshots] = process.argv.slice(2);
const SCREENS = /** @type {const} */ ([
  { name: "desktop", width: 1200, height: 900, colorScheme: "light" },
  { name: "phone", width: 360, height: 780, colorScheme: "dark" },
]);
const PAGES = {
  overview: "",
  briefing: "/briefing?command=openclaw+cron+add",
  impact: "/impact",
  lessons: "/lessons",
  lesson: "/lessons/ERR-20260320-001",
  reviews: "/reviews",
  day: "/reviews/2026-03-22",
  week: "/reviews/today?week=true",
  proposals: "/proposals",
  pending: "/proposals/P-2",
  applied: "/proposals/P-1",
  trials: "/trials",
  system: "/system",
};

const sample = new Sample(binary);
const browser = await chromium.launch({ executablePath: process.env.CHROMIUM, env: { HOME: sample.home } });
const page = await browser.newPage();
/** @type {string[]} */
const complaints = [];

/** @type {(name: string, work: () => Promise<void>) => Promise<void>} */
const step = async (name, work) => {
  await work();
  console.log(`ok: ${name}`);
};
/** @param {string} name */
const press = (name) => page.getByRole("button", { name, exact: true }).click();
/** @param {string | RegExp} name */
const follow = (name) => page.getByRole("link", { name }).first().click();
/** @param {string} words */
const told = (words) => page.getByRole("status").filter({ hasText: words }).waitFor();
/** @param {string} id */
const statusOf = (id) => sample.evolve("show", id).status;

try {
  await sample.play();
  const link = new URL(sample.evolve("dashboard").url);
  const workspace = `${link.origin}/w/1`;

  await step("sign in", async () => {
    assert.equal((await page.goto(workspace))?.status(), 401);
    await page.goto(link.href);
    assert.equal(await page.locator("h1").textContent(), "sample");
  });
  // Chromium reports here whatever the content policy blocks, and whatever fails to load.
  page.on("console", (message) => complaints.push(message.text()));
  page.on("request", (request) => {
    if (!request.url().startsWith(link.origin) && !request.url().startsWith("file:")) complaints.push(request.url());
  });

  await step("every page fits a desktop and a phone", async () => {
    const shared = join(sample.home, "week.html");
    sample.evolve("review", "--week", "--html", shared);
    const urls = Object.entries(PAGES).map(([name, path]) => [name, workspace + path]);
    for (const { name: screen, width, height, colorScheme } of SCREENS) {
      await page.setViewportSize({ width, height });
      await page.emulateMedia({ colorScheme });
      for (const [name, url] of [...urls, ["shared", pathToFileURL(shared).href]]) {
        assert.ok((await page.goto(url))?.ok(), url);
        assert.equal(await page.evaluate("document.documentElement.scrollWidth"), width, `${name} on a ${screen}`);
        const clipped = await page.locator("nav").evaluateAll((all) => all.some((n) => n.scrollWidth > n.clientWidth));
        assert.ok(!clipped, `the tabs of ${name} on a ${screen}`);
        if (screenshots) await page.screenshot({ path: join(screenshots, `${name}-${screen}.png`), fullPage: true });
      }
    }
  });

  await step("search and resolve by keyboard", async () => {
    await page.goto(`${workspace}/lessons`);
    await page.keyboard.press("Tab");
    await page.keyboard.press("Enter");
    await page.keyboard.press("Tab");
    await page.keyboard.type("gateway");
    await page.keyboard.press("Enter");
    await page.getByText("1 found").waitFor();
    const resolve = page.getByRole("button", { name: "Resolve LRN-20260320-001" });
    for (let presses = 0; !(await resolve.evaluate((button) => button.matches(":focus"))); presses++) {
      assert.ok(presses < 40, "Tab never reaches Resolve");
      await page.keyboard.press("Tab");
    }
    await page.keyboard.press("Enter");
    await told("Set 1 lesson to resolved");
    assert.equal(statusOf("LRN-20260320-001"), "resolved");
  });

  await step("a lesson with a script tag stays text", async () => {
    sample.evolve("log", "--summary", MARKUP, "--details", MARKUP);
    await follow("Lessons");
    await follow("<script>");
    assert.equal(await page.locator("h1").textContent(), MARKUP);
    assert.equal(await page.locator("script, img").count(), 0);
  });

  await step("resolve all at once", async () => {
    await follow("Lessons");
    await follow("Select all");
    await press("Resolve selected");
    await told("lessons to resolved");
    await page.getByText("found, 0 open").waitFor();
    assert.equal(statusOf("ERR-20260322-001"), "resolved");
  });

  await step("modify and approve", async () => {
    await follow("Proposals");
    await follow("bare number");
    await page.getByText("Modify", { exact: true }).click();
    await page.getByLabel("Reword it").fill("Drop the user: prefix from --to");
    await press("Propose this wording");
    await told("P-3 has your wording");
    await press("Approve");
    await told("P-3 is approved");
    assert.deepEqual(["P-2", "P-3"].map(statusOf), ["stale", "trial"]);
  });

  await step("roll back", async () => {
    assert.match(readFileSync(sample.skill, "utf8"), /bare number/);
    await follow("Trials");
    await follow("Use the bare chat id");
    await press("Roll back");
    await told("P-1 is rolled back");
    assert.doesNotMatch(readFileSync(sample.skill, "utf8"), /bare number/);
  });
  assert.deepEqual(complaints, []);

  await faults(browser, binary, step);

  await step("sign out", async () => {
    await follow("System");
    await press("Sign out");
    await page.getByRole("heading", { name: "Sign in" }).waitFor();
    assert.equal((await page.goto(link.href))?.status(), 401);
  });
} finally {
  await browser.close();
  sample.evolve("dashboard", "--stop");
  rmSync(sample.home, { recursive: true });
}
