name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    # Debian packages both browsers plainly, where Ubuntu has only snaps.
    container:
      image: rust:1.95-bookworm
      options: --shm-size=2g
    env:
      # Firefox refuses to run as root in a home that another user owns.
      HOME: /root
    steps:
      - uses: actions/checkout@v4
      - uses: actions/cache@v4
        with:
          path: /root/.cache/millpond
          key: tools-${{ hashFiles('Cargo.toml', 'xtask/**') }}
      - run: bash .ci/run
      - run: cargo xtask site dist
      - uses: actions/upload-pages-artifact@v3
        with:
          path: dist

  publish:
    if: github.event_name == 'push'
    needs: test
    runs-on: ubuntu-latest
    concurrency: pages
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@v4
