# For an author who publishes a signed statement of a plugin, as .github/workflows/signed-statement.yml.
# Replace OWNER and COMMIT with context-report's repository and a commit of it.
# It needs the environment "signing", limited to main, with the secret SIGNING_KEY: a private key in PEM.
name: signed-statement

on:
  push:
    branches: [main]

permissions: {}

jobs:
  measure:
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
      - env:
          CONTEXT_REPORT: ${{ steps.report.outputs.command }}
        run: |
          "$CONTEXT_REPORT" produce --subject . --out "$RUNNER_TEMP/statement.json"
      - uses: actions/upload-artifact@v7
        with:
          name: statement
          path: ${{ runner.temp }}/statement.json

  # A fresh runner that never sees the plugin's files.
  sign:
    needs: measure
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    environment: signing
    steps:
      - run: pipx install "git+https://github.com/OWNER/context-report@COMMIT#subdirectory=packaging/core"
      - uses: actions/download-artifact@v8
        with:
          name: statement
      - env:
          SIGNING_KEY: ${{ secrets.SIGNING_KEY }}
        run: |
          printenv SIGNING_KEY > "$RUNNER_TEMP/key.pem"
          context-report sign statement.json --key "$RUNNER_TEMP/key.pem" --out signed.json
      - uses: actions/upload-artifact@v7
        with:
          name: signed-statement
          path: signed.json
