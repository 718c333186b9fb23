name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        include:
          - {runner: ubuntu-24.04, platform: linux-amd64}
          - {runner: ubuntu-24.04-arm, platform: linux-arm64}
          - {runner: macos-15, platform: darwin-arm64}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    env:
      PLATFORM: ${{ matrix.platform }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: cargo build --release --locked
      - name: Check that the binary runs and has the tag's version
        run: |
          test "$(target/release/fluxaudit --version)" = "fluxaudit ${GITHUB_REF_NAME#v}"
          target/release/fluxaudit demo
      - run: tar -czf "fluxaudit-$PLATFORM.tar.gz" LICENSE README.md -C target/release fluxaudit
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: fluxaudit-*.tar.gz

  publish:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - run: sha256sum fluxaudit-*.tar.gz > checksums.txt
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes fluxaudit-*.tar.gz checksums.txt
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
