#!/usr/bin/env bash
# Measure all that the paper rests on, into measurements/store. The argument is the bin folder of the project's venv.
set -euo pipefail
cd "$(dirname "$0")/.."
bin=$1 store=measurements/store campaign=measurements/store/campaigns/one-liners
uv=$(command -v uv) || { echo "error: uv is one of the launchers that are timed, and is not on PATH" >&2; exit 2; }
# Hooks get the system's programs, and no version manager's shims.
system=/usr/local/bin:/usr/bin:/bin
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

ln -s "$uv" "$work/uv"
PATH="$work:$system" "$bin/python" measurements/measure_launchers.py
PATH="$PWD/clients/node_modules/.bin:$system" "$bin/python" measurements/measure_catalogs.py --clones out/clones

"$bin/python" measurements/import_published.py --clones out/clones

"$bin/python" -m venv out/peer
out/peer/bin/pip install --quiet plan-auditor==2.6.3 "$("$bin/pip" freeze | grep ^pytest==)"
"$bin/python" measurements/measure_completions.py --peer out/peer/bin/plan-auditor --out $store

sdk=modelcontextprotocol/python-sdk
commit=$(grep -A1 "\"$sdk\"" measurements/catalogs.toml | grep -oE '[0-9a-f]{40}')
mkdir -p out/python-sdk
git -C out/clones/$sdk show "$commit:AGENTS.md" > out/python-sdk/AGENTS.md
rm -rf $store/efficacy
"$bin/context-report" run measurements/study/run.json
"$bin/context-report" run measurements/study/public-run.json

rm -rf $campaign out/one-liners
openssl genpkey -algorithm ed25519 -out "$work/signer.pem"
PLAN_AUDITOR_HMAC_KEY=$(openssl rand -hex 32) PATH=$system env -u PLAN_AUDITOR_HMAC_KEY_FILE \
  "$bin/python" measurements/measure_campaign.py --out $campaign --work out/one-liners --key "$work/signer.pem"
openssl pkey -in "$work/signer.pem" -pubout -out $campaign/signer.pub.pem
