# A tag such as v0.1.0 drafts a release with each target's archive, npm package and wheel. A manual run only builds and
# checks them. Nothing here publishes to a registry.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  manifests:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Check that the tag is the crate's version
        if: github.ref_type == 'tag'
        run: grep -Fx "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - uses: actions/setup-node@v6
        with:
          node-version: 24
      - name: Validate server.json, the marketplace and the plugin
        run: |
          npm install --prefix "$RUNNER_TEMP/claude-code" --no-audit --no-fund @anthropic-ai/claude-code@2.1.358
          scripts/package/run validate --claude "$RUNNER_TEMP/claude-code/node_modules/.bin/claude"

  build:
    needs: manifests
    strategy:
      fail-fast: false
      matrix:
        # Linux builds in an older Ubuntu, so that the binaries run with glibc 2.35 and later.
        include:
          - { runner: ubuntu-24.04, image: "buildpack-deps:jammy" }
          - { runner: ubuntu-24.04-arm, image: "buildpack-deps:jammy" }
          - { runner: macos-26, image: "" }
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.image }}
    timeout-minutes: 180
    env:
      # Without it, the C parts would be built for the runner's own macOS.
      MACOSX_DEPLOYMENT_TARGET: "11.0"
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Install Rust
        run: |
          if ! command -v rustup >/dev/null; then
            curl --proto '=https' --fail --silent --show-error https://sh.rustup.rs | sh -s -- -y --default-toolchain none
            echo "$HOME/.cargo/bin" >>"$GITHUB_PATH"
            export PATH="$HOME/.cargo/bin:$PATH"
          fi
          rustup toolchain install stable --profile minimal
          rustup default stable
      - run: cargo build --release --locked
      - uses: actions/upload-artifact@v7
        with:
          name: binary-${{ matrix.runner }}
          path: target/release/evolve
          if-no-files-found: error

  # A job of its own, since the Python in the build's container is too old for the scripts.
  pack:
    needs: build
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-26]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-node@v6
        with:
          node-version: 24
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - uses: actions/download-artifact@v8
        with:
          name: binary-${{ matrix.runner }}
          path: ${{ runner.temp }}/binary
      - name: Pack
        run: |
          chmod +x "$RUNNER_TEMP/binary/evolve"
          scripts/release.sh "$RUNNER_TEMP/binary/evolve"
      - name: Check the registry's entry, and install each package
        run: |
          scripts/package/run validate --dist dist
          scripts/package/run check
      - name: Keep one copy of the files that are the same for all targets
        if: matrix.runner != 'ubuntu-24.04'
        run: rm dist/server.json dist/evolve-mcp-[0-9]*.tgz
      - uses: actions/upload-artifact@v7
        with:
          name: dist-${{ matrix.runner }}
          path: dist/
          if-no-files-found: error

  draft:
    if: github.ref_type == 'tag'
    needs: pack
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          pattern: dist-*
          path: dist
          merge-multiple: true
      - name: Check the sums and draft the release
        working-directory: dist
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum --check ./*.sha256
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes ./*
