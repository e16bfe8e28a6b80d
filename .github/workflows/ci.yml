name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-latest
    # The checks install Debian's packages, and make namespaces for the real harnesses.
    container:
      image: python:3.11-bookworm
      options: --privileged --init
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0 # Some tests run earlier releases from the history.
      - run: chown -R root . # git refuses a repository of another user.
      - uses: actions/setup-node@v6
        with:
          node-version: 22
      - run: .ci/run

  other-systems:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - if: runner.os == 'macOS'
        run: brew install tmux
      - run: python scripts/check.py
