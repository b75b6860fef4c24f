# For a marketplace's repository, as .github/workflows/context-report.yml. It needs:
#   the variable CONTEXT_REPORT_SOURCE   git+URL@COMMIT of context-report's repository
#   .github/context-report.toml          your policy; start from examples/policies/minimal.toml
#   the environment "signing"            limited to main, with the secret SIGNING_KEY: a private key in PEM
#   GitHub Pages, deployed from Actions
# An author may add a signed statement of plugins/NAME as reports/NAME.json, once keys/NAME.pem is on main.
name: context-report

on:
  pull_request:
  push:
    branches: [main]

permissions: {}

env:
  SOURCE: ${{ vars.CONTEXT_REPORT_SOURCE }}

jobs:
  # The only job that runs plugins' code. It has no secret, and its token can only read.
  measure:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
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
          path: proposed
          persist-credentials: false
      # The policy and the keys come from the base. A pull request can still edit this file: protect .github/ by review.
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha || github.sha }}
          path: base
          persist-credentials: false
      - name: Measure
        run: |
          context-report catalog proposed --name marketplace --out store
          context-report show store --format markdown >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        with:
          name: store
          path: store
      - name: Check authors' signatures, and measure their claims again
        if: github.event_name == 'pull_request'
        run: |
          shopt -s nullglob
          for report in proposed/reports/*.json; do
            name="$(basename "$report" .json)"
            context-report verify "$report" --key "base/keys/$name.pem" --subject "proposed/plugins/$name" --rederive
          done
      - name: Gate on what got worse
        if: github.event_name == 'pull_request'
        run: |
          context-report catalog base --name marketplace --out baseline
          context-report gate store --policy base/.github/context-report.toml --baseline baseline

  # A fresh runner that never sees a plugin's files, and never a pull request.
  sign:
    needs: measure
    if: github.event_name == 'push'
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    environment: signing
    steps:
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install "${SOURCE:?set the variable CONTEXT_REPORT_SOURCE}"
      - uses: actions/download-artifact@v4
        with:
          name: store
          path: site/store
      - name: Sign each statement
        env:
          SIGNING_KEY: ${{ secrets.SIGNING_KEY }}
        run: |
          key="$(mktemp)"
          trap 'rm -f "$key"' EXIT
          printenv SIGNING_KEY > "$key"
          for statement in site/store/catalogs/*/*/*.json; do
            context-report sign "$statement" --key "$key" --out "$statement"
          done
      - run: context-report show site/store --format html --out site/index.html
      - uses: actions/upload-pages-artifact@v3
        with:
          path: site

  publish:
    needs: sign
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    concurrency: pages
    environment: github-pages
    permissions:
      id-token: write
      pages: write
    steps:
      - uses: actions/deploy-pages@v4
