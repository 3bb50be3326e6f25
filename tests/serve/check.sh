#!/usr/bin/env bash
# Checks `winddown serve` under wrk, and with handlers built by componentize-py and jco.
#
#   tests/serve/check.sh target/release/winddown [load] [languages]
#
# Needs wrk, python3, componentize-py, jco, ruff, mypy, tsc and oxlint.
set -euo pipefail
winddown=$(realpath "${1:?give the path of a winddown binary}")
parts=${*:2}
cd "$(dirname "$0")/../.."
out=$(realpath -m "${CARGO_TARGET_DIR:-target}/handlers")
mkdir -p "$out"
export WINDDOWN_CACHE_DIR=$out/cache PYTHONDONTWRITEBYTECODE=1
mypy=(mypy --strict --follow-imports silent --no-error-summary --cache-dir "$out/mypy")

if [[ ${parts:-load} == *load* ]]; then
  "${mypy[@]}" tests/serve/check.py
  python3 tests/serve/check.py "$winddown" load guests/prebuilt/handler.wasm
fi
[[ ${parts:-languages} == *languages* ]] || exit 0

# WASI's own WIT comes with the crate that implements it.
wasi=$(cargo metadata --locked --format-version 1 | grep -o '"[^"]*/wasmtime-wasi-http-[^"/]*/Cargo.toml"' | tr -d '"')
sources=guests/languages/handlers
rm -rf "$out/wit" "$out/bindings"
mkdir -p "$out/wit/deps"
cp "$(dirname "$wasi")"/wit/deps/*.wit "$out/wit/deps"
sed 's/@0\.2\.0/@0.2.12/' wit/lifecycle.wit >"$out/wit/deps/lifecycle.wit"
cp $sources/handler.wit "$out/wit"

componentize=(componentize-py --quiet -d "$out/wit" -w hooked)
"${componentize[@]}" bindings "$out/bindings"
ruff check --quiet --no-cache $sources
ruff format --quiet --no-cache --check $sources
MYPYPATH=$out/bindings "${mypy[@]}" $sources/handler.py
# From a copy, since it leaves compiled files beside the source.
mkdir -p "$out/python" && cp $sources/handler.py "$out/python"
"${componentize[@]}" componentize -p "$out/python" handler -o "$out/python.wasm"
python3 tests/serve/check.py "$winddown" kept "$out/python.wasm"

jco guest-types "$out/wit" --world-name handler --out-dir "$out/types" >/dev/null
tsc --allowJs --checkJs --noEmit --strict --skipLibCheck --target esnext --module nodenext "$out/types/handler.d.ts" $sources/handler.js
oxlint --deny-warnings $sources/handler.js
jco componentize $sources/handler.js --wit "$out/wit" --world-name handler --out "$out/javascript.wasm" >/dev/null
python3 tests/serve/check.py "$winddown" fresh "$out/javascript.wasm"
