# For a marketplace's repository, as .github/workflows/context-report.yml. It publishes main's results as a page.
# Replace OWNER and COMMIT with context-report's repository and a commit of it, and deploy GitHub Pages from Actions.
name: context-report

on:
  pull_request:
  push:
    branches: [main]

permissions: {}

jobs:
  # The only job that runs plugins' code. It has no secret, and its token can only read.
  check:
    runs-on: ubuntu-latest
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0
          persist-credentials: false
      - id: report
        uses: OWNER/context-report@COMMIT
      - name: Make the page, even if something got worse
        if: ${{ !cancelled() && github.event_name == 'push' }}
        env:
          CONTEXT_REPORT: ${{ steps.report.outputs.command }}
        run: |
          "$CONTEXT_REPORT" catalog . --out "$RUNNER_TEMP/site/store"
          "$CONTEXT_REPORT" show "$RUNNER_TEMP/site/store" --format html --out "$RUNNER_TEMP/site/index.html"
      - if: ${{ !cancelled() && github.event_name == 'push' }}
        uses: actions/upload-pages-artifact@v5
        with:
          path: ${{ runner.temp }}/site

  publish:
    needs: check
    if: ${{ !cancelled() && github.event_name == 'push' }}
    runs-on: ubuntu-latest
    concurrency: pages
    environment: github-pages
    permissions:
      id-token: write
      pages: write
    steps:
      - uses: actions/deploy-pages@v5
