# For a plugin's or a project's repository, as .github/workflows/context-report.yml.
# Replace OWNER and COMMIT with context-report's repository and a commit of it.
name: context-report

on:
  pull_request:
  push:
    branches: [main]

permissions: {}

jobs:
  check:
    runs-on: ubuntu-latest
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: OWNER/context-report@COMMIT
