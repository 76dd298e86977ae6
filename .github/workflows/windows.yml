name: Windows

on:
  workflow_dispatch:
  push:
    tags: ["v*"]
  schedule:
    - cron: "0 3 * * 1"

permissions:
  contents: read

jobs:
  # The zip is cross-built, and the kit needs nvcc for Linux.
  wine:
    runs-on: ubuntu-22.04
    container: rust:1.95-bookworm
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v4
      - run: apt-get update
      - run: cargo xtask clients windows
      - if: ${{ !cancelled() }}
        run: tar --create --dereference --exclude kernel-cache --file checks.tar --directory target/clients windows
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: checks
          path: checks.tar

  package:
    needs: wine
    if: ${{ !cancelled() }}
    runs-on: windows-2022
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/download-artifact@v4
        with:
          name: checks
      - run: tar -xf checks.tar
      # Some programs of the kit write to /dev/null.
      - run: New-Item -Force \dev\null, C:\dev\null
      - run: python -B -Xutf8 tests/clients/windows/check.py windows

  native:
    runs-on: windows-2022
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - run: rustup default 1.95
      - run: cargo build -p zluda -p zluda_cli -p zluda_cudart -p zluda_preload -p zluda_cublas_13 -p zluda_cudnn
      - run: cargo test --lib -p win32 -p zluda_cudart -p backend_select -p library_catalogue
