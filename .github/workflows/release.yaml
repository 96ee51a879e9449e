name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch: # builds, and publishes nothing

permissions:
  contents: read

jobs:
  wheel:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13" # not the one that builds, so that the stable ABI is tried
      - run: pip install "cibuildwheel>=3,<4" && cibuildwheel --output-dir dist
      - name: The wheel finds mysqlclient's library
        run: |
          scripts/install-system-packages
          pip install mysqlclient && pip install --no-deps dist/*.whl
          python -I -c "import rowferry.mysql._columns, rowferry.binlog._decoder"
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.runner }}
          path: dist/*.whl

  publish:
    if: github.ref_type == 'tag'
    needs: wheel
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - run: pipx run build --sdist
      - run: gh release create "$GITHUB_REF_NAME" dist/* --notes "See CHANGELOG.md."
        env:
          GH_TOKEN: ${{ github.token }}
