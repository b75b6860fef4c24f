#!/usr/bin/env bash
# Measure all that the paper and the manual's figures rest on, into a new measurements/store.
# Usage: measure_all.sh BIN [STAGE...], where BIN is the bin folder of the project's virtual environment.
set -euo pipefail
cd "$(dirname "$0")/.."
bin=$1
shift
store=measurements/store clones=out/clones peers=out/peers
uv=$(command -v uv) || { echo "error: uv is one of the launchers that are timed, and is not on PATH" >&2; exit 2; }
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Hooks get the system's programs and uv, and no version manager's shims.
ln -s "$uv" "$work/uv"
ln -s "$(dirname "$uv")/uvx" "$work/uvx"
export PATH="$PWD/clients/node_modules/.bin:$work:/usr/local/bin:/usr/bin:/bin"
unset PYTHONDONTWRITEBYTECODE

measure() { "$bin/python" "measurements/$1" "${@:2}"; }

install_peers() {
  grep -v '^#' measurements/peers.txt | while read -r pin; do
    name=${pin%%[[=]*}
    "$bin/python" -m venv "$peers/$name"
    "$peers/$name/bin/pip" install --quiet "$pin"
  done
  "$peers/plan-auditor/bin/pip" install --quiet "$(grep -o '^pytest==[^ ]*' paper/requirements.txt)"
}

benchmarks() {
  local out=$store/benchmarks peer=$peers/context-report/bin/context-report
  rm -rf $out $store/catalogs/launchers
  mkdir $out
  measure efficacy_speed.py --peer $peer | tee $out/efficacy.txt
  measure measure_launchers.py
  measure benchmark.py --peer $peer --agnix $peers/agnix/bin/agnix --clones $clones --out $store | tee $out/speed.txt
  measure auditor_speed.py --peer $peers/plan-auditor/bin/plan-auditor --out $out/auditor.json | tee $out/auditor.txt
  measure install_speed.py | tee $out/install.txt
  measure lift_speed.py | tee $out/lift.txt
  PATH="$PATH:$bin" measure live_speed.py | tee $out/live.txt
}

published() { measure import_published.py --clones $clones; }

catalogs() {
  find $store/catalogs -mindepth 1 -maxdepth 1 ! -name launchers -exec rm -r {} +
  measure measure_catalogs.py --clones $clones
}

calibrations() {
  rm -rf $store/calibrations
  for target in claude_code codex_cli copilot gemini_cli opencode; do
    # Drift and undetermined behaviours are results. Only exit 2 means that nothing was measured.
    "$bin/context-report" calibrate --target $target --out $store || [ $? != 2 ]
  done
}

completions() { measure measure_completions.py --peer $peers/plan-auditor/bin/plan-auditor --out $store; }

[ $# -gt 0 ] || set -- benchmarks published catalogs calibrations completions
install_peers
for stage in "$@"; do
  echo "== $stage, after $((SECONDS / 60)) minutes"
  "$stage"
done
echo "== done, after $((SECONDS / 60)) minutes"
