name: check

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-24.04, macos-15, windows-2025]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 90
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # the upgrade test builds the last release
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"

      - name: All checks
        if: runner.os == 'Linux'
        # As root, for system packages and a network namespace.
        run: |
          sudo --preserve-env env "PATH=$PATH" .ci/run
          sudo chown -R "$USER" .
      - name: The portable tests
        if: runner.os != 'Linux'
        run: python run_tests.py -m "not (client or display or tool)"

      - name: Build the bundle, and run it
        run: |
          programs=.venv/bin
          [ "$RUNNER_OS" = Windows ] && programs=.venv/Scripts
          "$programs/python" packaging/build.py
          "$programs/python" scripts/isolated.py dist/cachepin/cachepin report
          tar -czf "cachepin-$RUNNER_OS.tar.gz" -C dist . # an artifact alone would lose links and modes
      - uses: actions/upload-artifact@v4
        with:
          name: cachepin-${{ runner.os }}
          path: cachepin-*.tar.gz
