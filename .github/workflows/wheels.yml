# Untested: it has never run on GitHub. Each wheel holds every kernel of its platform, and serves Python 3.11 and later.
name: Wheels

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheels:
    name: ${{ matrix.package }} on ${{ matrix.runner }}
    runs-on: ${{ matrix.runner }}
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, windows-2025]
        package: [".", light]
        include:
          - { runner: macos-15-intel, package: light } # torch has no wheels for these Macs
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: pypa/cibuildwheel@v3.2.1
        with:
          package-dir: ${{ matrix.package }}
          config-file: pyproject.toml
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.package == 'light' && 'light' || 'full' }}-${{ matrix.runner }}
          path: wheelhouse/*.whl
