name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: .ci/run

  publish:
    if: github.ref_type == 'tag'
    needs: test
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: make dist BASE=python:3.12-slim
      - name: Check that the tag is the version
        run: test "$(.venv/bin/upsert-guard --version)" = "upsert-guard, version ${GITHUB_REF_NAME#v}"
      - name: Publish the image and the chart
        env:
          TOKEN: ${{ github.token }}
        run: |
          home="ghcr.io/${GITHUB_REPOSITORY,,}"
          skopeo login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
          skopeo copy docker-archive:dist/upsert-guard-image.tar "docker://$home:${GITHUB_REF_NAME#v}"
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
          helm push dist/*.tgz "oci://$home/charts"
      - name: Attach every file to a release
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --notes-file CHANGELOG.md
