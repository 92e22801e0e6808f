#!/usr/bin/env node
// The npm package's program: it runs the binary in this platform's package.
const { spawn } = require("node:child_process");
const { readFileSync } = require("node:fs");
const { constants } = require("node:os");
const { join } = require("node:path");

const platform = `${process.platform}-${process.arch}`;
const dependency = `evolve-mcp-${platform}`;

/**
 * @param {string} message
 * @returns {never}
 */
function fail(message) {
  console.error(`evolve-mcp: ${message}`);
  process.exit(1);
}

function lacksGlibc() {
  const report = /** @type {{ header: { glibcVersionRuntime?: string } }} */ (process.report.getReport());
  return process.platform === "linux" && !report.header.glibcVersionRuntime;
}

/** @returns {never} */
function explainAbsence() {
  const { version, optionalDependencies } = JSON.parse(readFileSync(join(__dirname, "package.json"), "utf8"));
  if (!(dependency in optionalDependencies) || lacksGlibc()) {
    const built = Object.keys(optionalDependencies).map((name) => name.replace("evolve-mcp-", ""));
    fail(
      `there is no binary for ${platform}${lacksGlibc() ? " without glibc" : ""}. ` +
        `There are binaries for ${built.join(", ")}. Elsewhere, build evolve from source with cargo.`,
    );
  }
  fail(
    `the optional dependency ${dependency}@${version}, which holds the binary, is not installed. ` +
      "Install evolve-mcp again with --include=optional. With npx, first delete the _npx folder in npm's cache.",
  );
}

function binary() {
  try {
    return require.resolve(`${dependency}/evolve`);
  } catch {
    return explainAbsence();
  }
}

const program = binary();
// The handlers come first, so that no signal can end the launcher and leave the binary running.
for (const signal of /** @type {const} */ (["SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM"])) {
  process.on(signal, () => child.kill(signal));
}
const child = spawn(program, process.argv.slice(2), { stdio: "inherit" });
child.on("error", (error) => fail(`cannot run ${program}: ${error.message}`));
child.on("exit", (code, signal) => {
  if (signal === null) process.exit(code);
  // Node ignores some signals, such as SIGPIPE. For those, exit as a shell would report them.
  process.exitCode = 128 + constants.signals[signal];
  process.removeAllListeners(signal);
  process.kill(process.pid, signal);
});
