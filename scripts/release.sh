#!/usr/bin/env bash
# Packs a release for this machine's target: an archive with its SHA-256 file, the npm packages, a wheel and server.json.
# Usage: scripts/release.sh [BINARY]. Without a binary it builds one. The files go to $DIST, by default dist/.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
if (($# > 1)) || [[ $# == 1 && ! (-f $1 && -x $1) ]]; then
  echo "usage: scripts/release.sh [PATH-TO-A-BUILT-EVOLVE]" >&2 && exit 2
fi
case $(uname -sm) in
  "Linux x86_64") target=x86_64-unknown-linux-gnu ;;
  "Linux aarch64") target=aarch64-unknown-linux-gnu ;;
  "Darwin arm64") target=aarch64-apple-darwin ;;
  *) echo "There is no release for $(uname -sm)." >&2 && exit 1 ;;
esac
mkdir -p "${DIST:=$root/dist}"
dist=$(cd "$DIST" && pwd)

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
stage=$scratch/stage
mkdir -p "$stage/completions" "$scratch/home" "$scratch/unpacked"

if (($# == 0)); then
  (cd "$root" && cargo build --release --locked && cp "${CARGO_TARGET_DIR:-target}/release/evolve" "$stage/evolve")
else
  cp "$1" "$stage/evolve"
fi

# evolve reads and edits the settings of agents, so it never sees the real home.
in_scratch_home() (
  export HF_HOME=${HF_HOME:-${XDG_CACHE_HOME:-$HOME/.cache}/huggingface}
  cd "$scratch/home"
  HOME=$PWD EVOLVE_HOME=$PWD/.evolve CLAUDE_CONFIG_DIR=$PWD/.claude EVOLVE_WORKSPACE=$PWD "$@"
)
sha256() { if command -v sha256sum >/dev/null; then sha256sum "$@"; else shasum -a 256 "$@"; fi; }

in_scratch_home "$stage/evolve" completions bash >"$stage/completions/evolve.bash"
in_scratch_home "$stage/evolve" completions zsh >"$stage/completions/_evolve"
in_scratch_home "$stage/evolve" completions fish >"$stage/completions/evolve.fish"
cp -R "$root"/{README.md,LICENSE-APACHE,LICENSE-MIT,docs} "$stage"

version=$(in_scratch_home "$stage/evolve" --version)
version=${version##* }
if ! grep -qFx "version = \"$version\"" "$root/Cargo.toml"; then
  echo "The binary has version $version, which is not the one in Cargo.toml." >&2 && exit 1
fi
name=evolve-$version-$target
mv "$stage" "$scratch/$name"
# The variable keeps macOS from adding a ._ file for each file's attributes.
COPYFILE_DISABLE=1 tar -C "$scratch" -czf "$scratch/$name.tar.gz" "$name"

tar -C "$scratch/unpacked" -xzf "$scratch/$name.tar.gz"
in_scratch_home "$scratch/unpacked/$name/evolve" demo

"$root/scripts/package/run" pack "$scratch/$name/evolve" "$target" --dist "$dist"
mv "$scratch/$name.tar.gz" "$dist"
(cd "$dist" && sha256 "$name.tar.gz" >"$name.tar.gz.sha256")
echo
wc -c "$scratch/$name/evolve" | awk '{print "The binary has " $1 " bytes."}'
(cd "$dist" && wc -c -- *"$version"* server.json)
