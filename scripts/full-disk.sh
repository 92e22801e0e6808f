#!/usr/bin/env bash
# Runs the full-disk test on a 4 MiB filesystem in a private mount namespace (Linux).
# The arguments are the command that runs the integration tests.
set -euo pipefail
[[ $# -gt 0 ]] || set -- cargo test --locked --test integration --

EVOLVE_SMALL_DISK=$(mktemp -d)
export EVOLVE_SMALL_DISK
trap 'rmdir "$EVOLVE_SMALL_DISK"' EXIT
# shellcheck disable=SC2016 # the inner shell expands these
unshare --map-root-user --mount \
  sh -c 'mount -t tmpfs -o size=4m tmpfs "$EVOLVE_SMALL_DISK" && exec "$@"' sh "$@" --ignored really_full_disk
