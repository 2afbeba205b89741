# A tag such as v0.1.0 publishes a release. The repository needs the variable REGISTRY (HOST/PATH),
# and the secrets REGISTRY_USERNAME and REGISTRY_PASSWORD.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  CARGO_INCREMENTAL: "0"
  RUSTUP_TOOLCHAIN: "1.95.0"
  REGISTRY: ${{ vars.REGISTRY }}

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
      - name: The registry is set, and the tag is the version of the crates and the charts
        run: |
          test -n "$REGISTRY"
          for file in Cargo.toml charts/*/Chart.yaml; do
            grep -Fx -e "version = \"${GITHUB_REF_NAME#v}\"" -e "version: ${GITHUB_REF_NAME#v}" "$file"
          done
          grep -Fx "appVersion: \"${GITHUB_REF_NAME#v}\"" charts/scylla-operator/Chart.yaml
      - run: make lint test ADVISORIES=1

  dist:
    strategy:
      matrix:
        include:
          # The plugin links to glibc, so it is built against an old one.
          - {platform: linux-amd64, runner: ubuntu-22.04}
          - {platform: linux-arm64, runner: ubuntu-22.04-arm}
          - {platform: darwin-arm64, runner: macos-15, only: plugin}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
      - run: hack/dist ${{ matrix.only }}
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: dist

  publish:
    needs: [check, dist]
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
      - uses: actions/download-artifact@v4
        with:
          path: dist
      - run: hack/release "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME" dist/linux-* dist/darwin-*
      - name: Publish the images and the charts
        env:
          USERNAME: ${{ secrets.REGISTRY_USERNAME }}
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          docker login --username "$USERNAME" --password-stdin "${REGISTRY%%/*}" <<<"$PASSWORD"
          hack/images publish dist/linux-*
          for chart in target/release-files/*.tgz; do helm push "$chart" "oci://$REGISTRY/charts"; done
      - env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --notes "See CHANGELOG.md before you upgrade." target/release-files/*
