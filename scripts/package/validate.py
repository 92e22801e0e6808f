"""Checks server.json and Claude Code's marketplace, and that their versions are the crate's."""

import argparse
import hashlib
import importlib.metadata
import os
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

from project import NAME, ROOT, TOOLS, VERSION, npm_manifest, read_json

PLUGIN = ROOT / "integrations/claude-code"
# The registry offers its schema only on the web. This package holds a copy, which needs no network.
SCHEMA = "skillsaw/schemas/mcp_registry/v2025_12_11/server.schema.json"
SCHEMA_SHA256 = "3fba09590c99f61735d234822279f4223fab9e300c0a81e81c91ab62a4114de0"


def registry_faults(path: Path) -> Iterator[str]:
    schema = Path(str(importlib.metadata.distribution("skillsaw").locate_file(SCHEMA)))
    entry = read_json(path)
    if hashlib.sha256(schema.read_bytes()).hexdigest() != SCHEMA_SHA256:
        yield f"{schema} has changed: compare it with the registry's"
    if entry.get("$schema") != read_json(schema)["$id"]:
        yield f"{path} names another schema than the one that it is checked against"
    if subprocess.run([TOOLS / "check-jsonschema", "--schemafile", schema, path]).returncode:
        yield f"{path} does not fit its schema"
        return
    if entry["version"] != VERSION:
        yield f"{path} has version {entry['version']}, and Cargo.toml has {VERSION}"
    listed = [(p["registryType"], p["identifier"], p.get("version")) for p in entry.get("packages", [])]
    if listed != [("npm", NAME, VERSION), ("pypi", NAME, VERSION)]:
        yield f"{path} must list {NAME} {VERSION} for npm and pypi, and lists {listed}"


def ownership_faults(dist: Path) -> Iterator[str]:
    """The registry takes a package only if it names the entry."""
    name = read_json(dist / "server.json")["name"]
    if npm_manifest(dist / f"{NAME}-{VERSION}.tgz").get("mcpName") != name:
        yield f"the npm package's mcpName is not {name}"
    wheels = list(dist.glob("evolve_mcp-*.whl"))
    if not wheels:
        yield f"{dist} has no wheel"
    for wheel in wheels:
        with zipfile.ZipFile(wheel) as archive:
            [metadata] = (file for file in archive.namelist() if file.endswith(".dist-info/METADATA"))
            if f"mcp-name: {name} " not in archive.read(metadata).decode():
                yield f"the description of {wheel.name} lacks mcp-name: {name}"


def plugin_faults(claude: Path | None) -> Iterator[str]:
    version = read_json(PLUGIN / ".claude-plugin/plugin.json")["version"]
    if version != VERSION:
        yield f"the plugin has version {version}, and Cargo.toml has {VERSION}"
    if claude is None:
        print("Skipping Claude Code's validator: it needs --claude.")
        return
    with tempfile.TemporaryDirectory() as home:
        environment = {
            "HOME": home,
            "CLAUDE_CONFIG_DIR": f"{home}/.claude",
            "PATH": os.defpath,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL": "1",
        }
        # Only an install shows that the marketplace leads to the plugin.
        for words in (
            ["validate", str(ROOT)],
            ["validate", str(PLUGIN)],
            ["marketplace", "add", str(ROOT)],
            ["install", "evolve@evolve"],
        ):
            command = [str(claude.absolute()), "plugin", *words]
            if subprocess.run(command, cwd=home, env=environment, stdin=subprocess.DEVNULL, timeout=120).returncode:
                yield f"claude plugin {' '.join(words)} failed"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--claude", type=Path, help="a Claude Code that was installed into a scratch folder")
    parser.add_argument("--dist", type=Path, help="also check the server.json and the packages in this folder")
    arguments = parser.parse_args()
    if arguments.dist and not (arguments.dist / "server.json").is_file():
        parser.error(f"{arguments.dist} has no server.json: run scripts/release.sh first")
    faults = [*registry_faults(ROOT / "server.json"), *plugin_faults(arguments.claude)]
    if arguments.dist:
        faults += [*registry_faults(arguments.dist / "server.json"), *ownership_faults(arguments.dist)]
    if faults:
        sys.exit("\n".join(faults))
    print(f"The manifests are valid, at version {VERSION}.")


if __name__ == "__main__":
    main()
