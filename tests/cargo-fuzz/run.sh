#!/usr/bin/env bash
# Usage: run.sh TARGET|all [LIBFUZZER_FLAG...]
#
# `cargo fuzz run` would rebuild Wasmtime with counters too. This instruments only our own crates, so it reuses
# the debug build, and no time goes into exploring other people's code.
set -euo pipefail
cd "$(dirname "$0")"
root=$(cd ../.. && pwd)
built=${CARGO_TARGET_DIR:-$root/target}/debug
targets=("${1:?name a file in targets/, or all}")
[[ $1 != all ]] || mapfile -t targets < <(basename -s .rs targets/*.rs)
shift

RUSTC_WORKSPACE_WRAPPER=$PWD/instrument.sh cargo build --locked "${targets[@]/#/--bin=}"

seed() {
  case $1 in
  setting) cat "$root"/examples/*/{,*/}*.toml | grep -o '"[^"]*"' | tr -d '"' | sort -u | split -l 1 - "$2/seed-" ;;
  scenario) cp --backup=numbered "$root"/examples/*/{,*/}*.toml "$2" ;;
  finding) cp "$root"/tests/fuzz/fixtures/*.finding.json "$2" ;;
  record)
    cargo build --locked --package winddown
    for file in "$root"/examples/{scenarios/*,locks/frozen-lease,bugs/0[126]*/broken}.toml; do
      "$built/winddown" run "$file" --sim --send TERM@5s --record "$(mktemp -p "$2")" &>/dev/null || true
    done
    ;;
  esac
}

shopt -s nullglob
for target in "${targets[@]}"; do
  mkdir -p corpus "artifacts/$target"
  if mkdir "corpus/$target" 2>/dev/null; then seed "$target" "corpus/$target"; fi
  "$built/$target" -artifact_prefix="artifacts/$target/" -timeout=20 -len_control=0 "$@" "corpus/$target"
done
