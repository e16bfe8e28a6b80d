name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  version:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - name: Check the tag against the version
        run: test "agent-mail ${GITHUB_REF_NAME#v}" = "$(PYTHONPATH=src python3 -m agent_mail --version)"

  check:
    needs: version
    runs-on: ubuntu-latest
    # The checks install Debian's packages, and make namespaces for the real harnesses.
    container:
      image: python:3.11-bookworm
      options: --privileged --init
    timeout-minutes: 150
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0 # Some tests run earlier releases from the history.
      - run: chown -R root . # git refuses a repository of another user.
      - uses: actions/setup-node@v6
        with:
          node-version: 22
      - uses: mamba-org/setup-micromamba@v2
      - run: python3 scripts/check.py --all

  build:
    needs: version
    strategy:
      matrix:
        include:
          # A binary needs at least the glibc that it was built on: 2.28 here.
          - { platform: linux-x64, os: ubuntu-24.04, container: "almalinux:8" }
          - { platform: linux-arm64, os: ubuntu-24.04-arm, container: "almalinux:8" }
          - { platform: darwin-x64, os: macos-15-intel }
          - { platform: darwin-arm64, os: macos-15 }
          - { platform: win32-x64, os: windows-2025 }
    runs-on: ${{ matrix.os }}
    container: ${{ matrix.container }}
    timeout-minutes: 90
    steps:
      - if: matrix.container
        run: |
          dnf install -y binutils git-core python3.12 python3.12-pip tar tmux
          ln -s /usr/bin/python3.12 /usr/local/bin/python
      - if: runner.os == 'macOS'
        run: brew install tmux
      - if: ${{ !matrix.container }}
        uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: actions/setup-node@v6
        with:
          node-version: 22
      - uses: actions/checkout@v6
      - name: Test, build, and test the packed files
        run: python scripts/check.py --builds
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.platform }}
          path: |
            dist/agent-mail-*-${{ matrix.platform }}.*
            dist/juanjofuchs-agent-mail-${{ matrix.platform }}-*.tgz
          if-no-files-found: error
      - if: matrix.platform == 'linux-x64'
        uses: actions/upload-artifact@v7
        with:
          name: portable
          path: |
            dist/agent_mail_cli-*
            dist/agent-mail.pyz
            dist/agent-mail-plugin.zip
            dist/juanjofuchs-agent-mail-[0-9]*.tgz
          if-no-files-found: error

  github:
    needs: [check, build]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          path: dist
          merge-multiple: true
      - working-directory: dist
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          sha256sum -- * > ../SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes ./* ../SHA256SUMS

  pypi:
    needs: github
    runs-on: ubuntu-latest
    environment: release
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          name: portable
          path: portable
      - run: mkdir dist && mv portable/agent_mail_cli-* dist/
      - uses: pypa/gh-action-pypi-publish@release/v1

  npm:
    needs: pypi
    runs-on: ubuntu-latest
    environment: release
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          path: dist
          merge-multiple: true
      # Trusted publishing needs npm 11.5.1, which Node 24 brings.
      - uses: actions/setup-node@v6
        with:
          node-version: 24
      - name: Publish the platform packages, and last the shim that depends on them
        run: |
          for tarball in ./dist/juanjofuchs-agent-mail-{linux,darwin,win32}-*.tgz; do
            npm publish --access public "$tarball"
          done
          npm publish --access public "./dist/juanjofuchs-agent-mail-${GITHUB_REF_NAME#v}.tgz"
