name: context-report
description: Check a repository's agent plugins, skills, hooks and MCP servers, and fail on what a change made worse.

inputs:
  args:
    description: Paths and flags for `context-report check`, quoted as in a shell. Nothing in them is expanded.
    default: ""

outputs:
  sarif-file:
    description: The path of a SARIF file with every finding. It is set even if the check fails.
    value: ${{ steps.check.outputs.sarif-file }}
  command:
    description: The path of the installed `context-report`, for later steps.
    value: ${{ steps.install.outputs.command }}

runs:
  using: composite
  steps:
    - name: Set up the sandbox
      shell: bash
      run: |
        works() { bwrap --unshare-all --ro-bind / / true; }
        if [ "$RUNNER_OS" != Linux ]; then
          echo "::error::The context-report action needs a Linux runner."
          exit 2
        fi
        if ! command -v bwrap > /dev/null; then
          sudo apt-get update --quiet
          sudo apt-get install --quiet --yes bubblewrap
        fi
        # Ubuntu's AppArmor denies the user namespaces that bubblewrap needs. Only a throwaway runner is changed.
        if [ "$RUNNER_ENVIRONMENT" = github-hosted ] && ! works 2> /dev/null; then
          sudo sysctl --write kernel.apparmor_restrict_unprivileged_userns=0
        fi
        if ! works; then
          echo "::error::bubblewrap cannot start, so no hook could be measured. Allow it user namespaces on this runner."
          exit 2
        fi

    - id: python
      uses: actions/setup-python@v7
      with:
        python-version: "3.13"
        update-environment: false # Hooks and later steps keep the job's own Python.

    # With -I, Python imports nothing from the checkout, which is the working folder.
    - id: install
      name: Install context-report
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -I -m venv "$RUNNER_TEMP/context-report"
        "$RUNNER_TEMP/context-report/bin/pip" install --quiet "$GITHUB_ACTION_PATH/packaging/core"
        echo "command=$RUNNER_TEMP/context-report/bin/context-report" >> "$GITHUB_OUTPUT"

    - id: check
      name: Check
      shell: bash
      env:
        ARGS: ${{ inputs.args }}
      run: |
        words="$(printf %s "$ARGS" | xargs --no-run-if-empty printf '%s\n')"
        mapfile -t args < <(printf %s "$words")
        "$RUNNER_TEMP/context-report/bin/context-report" check --github --sandbox require "${args[@]}"
