# Builds the wheel and the tarball, and keeps them as artifacts of the run. It publishes nothing.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: rustup update stable
      - run: scripts/release dist
      - name: Try the wheel
        run: |
          python3 -m venv try
          try/bin/pip install auditwheel dist/*.whl
          try/bin/auditwheel show dist/*.whl
          try/bin/hsatap lib-path
          try/bin/python -c 'import hsatap._native'
      - uses: actions/upload-artifact@v4
        with:
          name: hsatap
          path: dist/
