name: tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  tests:
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 60
    env:
      CMAKE_TOOLCHAIN_FILE: ${{ github.workspace }}/lean.cmake
    defaults:
      run:
        shell: bash
    steps:
      # Some tests compare files byte for byte.
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      # No cache: llama.cpp is compiled for one runner's processor, and the next may have another.
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install torch==2.13.0 -e ".[dev]"
      - run: .ci/extras
        if: runner.os == 'Linux'
      - run: python -m pytest
        env:
          PYTHONUTF8: "1" # The tests read and write their own files without naming an encoding.
