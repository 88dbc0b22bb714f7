# The only check that gives the Metal backend Apple's compiler and driver. The runner's GPU is a virtual one, on which
# mdlite uses neither shuffles nor replays, so those are only compiled here.
name: macOS

on: [push, pull_request, workflow_dispatch]

permissions:
  contents: read

jobs:
  metal:
    runs-on: macos-15 # arm64
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - id: install
        run: pip install -e ".[metal,test]"
      - run: mdlite devices
      - run: mdlite check --backend metal
      - name: Build the kernels with Apple's compiler
        if: ${{ !cancelled() && steps.install.outcome == 'success' }}
        run: |
          cmake -S . -B build/kernels -DPython_EXECUTABLE="$(which python)"
          cmake --build build/kernels --parallel 3
      - name: Run the tests that need neither NVRTC, the lane emulator nor PoCL
        if: ${{ !cancelled() && steps.install.outcome == 'success' }}
        run: pytest --ignore tests/gpu_apis -k "not opencl"
