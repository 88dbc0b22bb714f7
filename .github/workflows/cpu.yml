# The CPU backend on the real platforms that .ci/platforms can only emulate or resolve wheels for.
name: CPU

on: [push, pull_request, workflow_dispatch]

permissions:
  contents: read

jobs:
  water:
    strategy:
      fail-fast: false
      matrix:
        runner: [macos-15, macos-15-intel, ubuntu-24.04-arm, windows-2025]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install . pytest
      - run: mdlite run inputs/water.gro --steps 2000 --backend cpu
      - run: pytest tests/core/test_team.py tests/core/test_threads.py
