"""What the packages' scripts know of the project."""

import json
import platform
import sys
import tarfile
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
# The programs of requirements.txt.
TOOLS = Path(sys.executable).parent

_CARGO = tomllib.loads((ROOT / "Cargo.toml").read_text())
NAME: str = _CARGO["package"]["name"]
VERSION: str = _CARGO["package"]["version"]
DESCRIPTION: str = _CARGO["package"]["description"]
KEYWORDS: list[str] = _CARGO["package"]["keywords"]
LICENSE: str = _CARGO["workspace"]["package"]["license"]


@dataclass(frozen=True)
class Target:
    triple: str
    # As Node and npm call them.
    os: str
    cpu: str
    # The wheel's tag until the binary has been examined.
    wheel_platform: str
    # Where the binary's header names its processor, and how.
    header: tuple[int, bytes]

    @property
    def npm_name(self) -> str:
        return f"{NAME}-{self.os}-{self.cpu}"

    def fits(self, binary: Path) -> bool:
        offset, processor = self.header
        magic = b"\x7fELF" if self.os == "linux" else b"\xcf\xfa\xed\xfe"
        with binary.open("rb") as file:
            start = file.read(32)
        return start.startswith(magic) and start.startswith(processor, offset)


TARGETS = {
    target.triple: target
    for target in (
        Target("x86_64-unknown-linux-gnu", "linux", "x64", "linux_x86_64", (18, b"\x3e\x00")),
        Target("aarch64-unknown-linux-gnu", "linux", "arm64", "linux_aarch64", (18, b"\xb7\x00")),
        Target("aarch64-apple-darwin", "darwin", "arm64", "macosx_11_0_arm64", (4, b"\x0c\x00\x00\x01")),
    )
}


def this_triple() -> str:
    processor = platform.machine().replace("arm64", "aarch64")
    return f"{processor}-{'apple-darwin' if sys.platform == 'darwin' else 'unknown-linux-gnu'}"


def read_json(path: Path) -> Json:
    value: Json = json.loads(path.read_text())
    return value


def npm_manifest(tarball: Path) -> Json:
    with tarfile.open(tarball) as archive:
        file = archive.extractfile("package/package.json")
        assert file is not None
        manifest: Json = json.load(file)
    return manifest
