name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

env:
  CARGO_INCREMENTAL: "0"
  # The oldest that Cargo.toml allows. A newer clippy would bring lints of its own.
  RUSTUP_TOOLCHAIN: "1.95.0"

jobs:
  check:
    name: make ${{ matrix.target }}
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    strategy:
      fail-fast: false
      matrix:
        target: [lint, test]
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
      - run: make ${{ matrix.target }} ADVISORIES=1

  e2e:
    name: make e2e on kind, with ${{ matrix.images }} images
    runs-on: ubuntu-24.04
    timeout-minutes: 240
    strategy:
      fail-fast: false
      matrix:
        images: [real, stand-in]
    env:
      BACKEND: kind
      IMAGES: ${{ matrix.images }}
    steps:
      - uses: actions/checkout@v5
        with:
          # The suite builds the last release.
          fetch-depth: 0
          persist-credentials: false
      - uses: ./.github/actions/setup
      - name: Make room for several nodes and several ScyllaDB processes
        run: |
          sudo apt-get install --yes bash-static busybox-static
          sudo sysctl fs.inotify.max_user_instances=1024 fs.inotify.max_user_watches=1048576 fs.aio-max-nr=30000000
          sudo rm -rf /usr/local/lib/android /usr/share/dotnet

      - run: make e2e

      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: e2e-${{ matrix.images }}
          path: target/e2e
