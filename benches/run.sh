#!/usr/bin/env bash
# Installs the peers from their registries, builds the guests in other languages, and runs the benchmarks.
#
#   benches/run.sh [PART...]
#
# Needs Python 3, Go, jq, wrk and GNU time. The first run compiles the Wasmtime CLI, which takes a while.
set -euo pipefail
cd "$(dirname "$0")/.."
peers=${CARGO_TARGET_DIR:-$PWD/target}/peers

cargo install --quiet --locked --root "$peers" wasmtime-cli --version '^48'
python3 -m venv "$peers/python"
# Extism's crate needs a newer Rust than winddown does, so this is its makers' own build of the same library.
"$peers/python/bin/pip" install --quiet extism-sys==1.41.0 ziglang==0.17.1 componentize-py==0.25.1
export PATH=$peers/bin:$peers/python/bin:$PATH
EXTISM_LIB=$(find "$peers/python" -name 'libextism_sys.*' -print -quit)
export EXTISM_LIB FOREIGN_GUESTS=$peers/guests

guests/languages/build.sh "$FOREIGN_GUESTS" go python sqlite
ulimit -n "$(ulimit -Hn)"
exec cargo bench --locked -- "$@"
