# For a plugin's repository, as .github/workflows/context-report.yml. It needs:
#   the variable CONTEXT_REPORT_SOURCE   git+URL@COMMIT of context-report's repository
#   .github/context-report.toml          your policy; start from examples/policies/author.toml
#   the environment "signing"            limited to main, with the secret SIGNING_KEY: a private key in PEM
# If you sign nothing, delete the job `sign`, and you need no environment.
name: context-report

on:
  pull_request:
  push:
    branches: [main]

permissions: {}

env:
  SOURCE: ${{ vars.CONTEXT_REPORT_SOURCE }}
  SUBJECT: . # The plugin's folder.

jobs:
  # The only job that runs the plugin's code. It has no secret, and its token can only read.
  measure:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: read
    steps:
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install context-report and bubblewrap
        run: |
          pip install "${SOURCE:?set the variable CONTEXT_REPORT_SOURCE}"
          sudo apt-get update
          sudo apt-get install --yes bubblewrap
          # Ubuntu's AppArmor denies the user namespaces that bubblewrap needs. This runner is thrown away.
          sudo sysctl --write kernel.apparmor_restrict_unprivileged_userns=0
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      # Reports go outside the checkout, where they would change the subject's digest.
      - name: Measure
        run: |
          out="$RUNNER_TEMP/report"
          context-report produce --subject "$SUBJECT" --out "$out/statement.json"
          context-report show "$out/statement.json" --format sarif --subject "$SUBJECT" --out "$out/findings.sarif"
          context-report show "$out/statement.json" --format html --out "$out/report.html"
          context-report show "$out/statement.json" --format markdown >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        with:
          name: report
          path: ${{ runner.temp }}/report
      - name: Gate
        run: context-report gate "$RUNNER_TEMP/report/statement.json" --policy .github/context-report.toml

  # Findings appear at their lines, also when the gate fails.
  annotate:
    needs: measure
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      actions: read
      contents: read
      security-events: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          name: report
          path: ${{ runner.temp }}/report
      - uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: ${{ runner.temp }}/report/findings.sarif
          category: context-report

  # A fresh runner that never sees the plugin's files, and never a pull request.
  sign:
    needs: measure
    if: github.event_name == 'push'
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    environment: signing
    steps:
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install "${SOURCE:?set the variable CONTEXT_REPORT_SOURCE}"
      - uses: actions/download-artifact@v4
        with:
          name: report
          path: report
      - name: Sign
        env:
          SIGNING_KEY: ${{ secrets.SIGNING_KEY }}
        run: |
          key="$(mktemp)"
          trap 'rm -f "$key"' EXIT
          printenv SIGNING_KEY > "$key"
          context-report sign report/statement.json --key "$key" --out signed.json
      - uses: actions/upload-artifact@v4
        with:
          name: signed-statement
          path: signed.json
