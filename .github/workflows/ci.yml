name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-22.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: rustup default 1.95 && rustup component add clippy rustfmt
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/zluda-tools
            ~/.cache/cuda-conformance
          key: tools-${{ hashFiles('xtask/tools/src/sets.rs', 'tests/conformance/**') }}
          restore-keys: tools-
      - run: bash .ci/run

  package:
    if: startsWith(github.ref, 'refs/tags/')
    needs: check
    # The packages need a glibc as new as the one that they are built with.
    runs-on: ubuntu-22.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: rustup default 1.95
      - run: cargo xtask package
      - uses: actions/upload-artifact@v4
        with:
          name: packages
          path: target/package/
