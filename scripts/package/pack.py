"""Packs a release binary as the npm package, its platform package and a wheel, and writes their server.json."""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from project import DESCRIPTION, HERE, KEYWORDS, LICENSE, NAME, ROOT, TARGETS, TOOLS, VERSION, Json, Target, read_json

COMMANDS = (NAME, "evolve")
LICENSE_FILES = ("LICENSE-APACHE", "LICENSE-MIT")


def write_json(path: Path, value: Json) -> None:
    path.write_text(json.dumps(value, indent=2) + "\n")


def registry_entry(repository: str | None) -> Json:
    entry = read_json(ROOT / "server.json")
    if repository:
        # The registry grants this namespace to whoever signs in as the repository's owner.
        entry["name"] = f"io.github.{repository.split('/')[0]}/{NAME}"
        entry["repository"] = {"url": f"https://github.com/{repository}", "source": "github"}
    return entry


def stage(folder: Path, readme: str, programs: dict[str, Path]) -> Path:
    folder.mkdir()
    (folder / "README.md").write_text(readme)
    for name in LICENSE_FILES:
        shutil.copyfile(ROOT / name, folder / name)
    for name, source in programs.items():
        (folder / name).parent.mkdir(exist_ok=True)
        shutil.copyfile(source, folder / name)
        (folder / name).chmod(0o755)
    return folder


def npm_pack(folder: Path, fields: Json, entry: Json, dist: Path) -> None:
    manifest = {"name": NAME, "version": VERSION, "description": DESCRIPTION, "license": LICENSE, **fields}
    if "repository" in entry:
        manifest["repository"] = {"type": "git", "url": f"git+{entry['repository']['url']}.git"}
    write_json(folder / "package.json", manifest)
    # Without a cache of its own, npm keeps a copy of each tarball in the user's.
    options = ["--loglevel", "error", "--cache", str(folder.parent / "npm-cache"), "--no-update-notifier"]
    subprocess.run(["npm", "pack", *options, "--pack-destination", dist], cwd=folder, check=True)


def pack_launcher(entry: Json, scratch: Path, dist: Path) -> None:
    folder = stage(scratch / NAME, (HERE / "description.md").read_text(), {"launcher.cjs": HERE / "launcher.cjs"})
    fields = {
        "mcpName": entry["name"],
        "keywords": KEYWORDS,
        "bin": dict.fromkeys(COMMANDS, "launcher.cjs"),
        "engines": {"node": ">=20"},
        "optionalDependencies": {target.npm_name: VERSION for target in TARGETS.values()},
    }
    npm_pack(folder, fields, entry, dist)


def pack_platform(binary: Path, target: Target, entry: Json, scratch: Path, dist: Path) -> None:
    description = f"The {target.triple} binary of {NAME}"
    folder = stage(scratch / target.npm_name, f"{description}. Install `{NAME}`, not this.\n", {"evolve": binary})
    fields = {
        "name": target.npm_name,
        "description": description,
        "os": [target.os],
        "cpu": [target.cpu],
        **({"libc": ["glibc"]} if target.os == "linux" else {}),
        # Yarn would leave the binary in a zip file.
        "preferUnplugged": True,
    }
    npm_pack(folder, fields, entry, dist)


def pack_wheel(binary: Path, target: Target, entry: Json, scratch: Path, dist: Path) -> None:
    readme = f"{(HERE / 'description.md').read_text()}\n<!-- mcp-name: {entry['name']} -->\n"
    folder = stage(scratch / "wheel", readme, {"evolve_mcp/evolve": binary})
    shutil.copyfile(HERE / "launcher.py", folder / "evolve_mcp/__init__.py")
    shutil.copyfile(HERE / "hatch_build.py", folder / "hatch_build.py")
    tables: dict[str, Json] = {
        "project": {
            "name": NAME,
            "version": VERSION,
            "description": DESCRIPTION,
            "keywords": KEYWORDS,
            "readme": "README.md",
            "license": LICENSE,
            "license-files": LICENSE_FILES,
            "requires-python": ">=3.8",
        },
        "project.scripts": dict.fromkeys(COMMANDS, "evolve_mcp:main"),
        "project.urls": {"Repository": entry["repository"]["url"]} if "repository" in entry else {},
        "tool.hatch.build.targets.wheel.hooks.custom": {"platform": target.wheel_platform},
    }
    with (folder / "pyproject.toml").open("w") as file:
        for table, values in tables.items():
            # JSON's strings and lists are also TOML's.
            print(f"[{table}]", *(f"{key} = {json.dumps(value)}" for key, value in values.items()), sep="\n", file=file)
    subprocess.run([TOOLS / "hatchling", "build", "--target", "wheel"], cwd=folder, check=True, stdout=subprocess.PIPE)
    [untagged] = (folder / "dist").glob("*.whl")

    # These read the oldest glibc or macOS that will do from the binary, and put it in the tag.
    retag = ["auditwheel", "repair", "--patcher", "none"] if target.os == "linux" else ["delocate-wheel"]
    subprocess.run([TOOLS / retag[0], *retag[1:], "--wheel-dir", dist, untagged], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("--dist", type=Path, default=ROOT / "dist", help="where the files go (default: dist/)")
    parser.add_argument(
        "--repository",
        default=os.environ.get("GITHUB_REPOSITORY"),
        metavar="OWNER/NAME",
        help="the GitHub repository, whose owner gives the MCP registry's namespace (default: GITHUB_REPOSITORY)",
    )
    arguments = parser.parse_args()
    binary, target, dist = arguments.binary, TARGETS[arguments.target], arguments.dist.resolve()
    if not binary.is_file() or not target.fits(binary):
        parser.error(f"{binary} is not a binary for {target.triple}")
    if target.os != sys.platform:
        parser.error(f"the wheel for {target.triple} can only be tagged on {target.os}")
    if arguments.repository and not re.fullmatch(r"[A-Za-z0-9-]+/[\w.-]+", arguments.repository):
        parser.error(f"the repository {arguments.repository} is not of the form OWNER/NAME")

    entry = registry_entry(arguments.repository)
    dist.mkdir(parents=True, exist_ok=True)
    # An earlier wheel may have another tag, and an installer could prefer it.
    processor = target.wheel_platform.removeprefix("linux").removeprefix("macosx_11_0")
    for earlier in dist.glob(f"evolve_mcp-{VERSION}-*{processor}.whl"):
        earlier.unlink()
    with tempfile.TemporaryDirectory() as scratch:
        pack_launcher(entry, Path(scratch), dist)
        pack_platform(binary, target, entry, Path(scratch), dist)
        pack_wheel(binary, target, entry, Path(scratch), dist)
    write_json(dist / "server.json", entry)


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError as error:
        sys.exit(f"{Path(error.cmd[0]).name} failed with exit code {error.returncode}.")
