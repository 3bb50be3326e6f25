#!/usr/bin/env bash
# Prints what the SDK adds to an empty guest, both stripped, and fails at 100 KB.
# Needs `rustup target add wasm32-wasip2`.
set -euo pipefail
cd "$(dirname "$0")"
target=${CARGO_TARGET_DIR:-$(cd ../.. && pwd)/target}
limit=100000

cargo build --locked --quiet --profile stripped --target wasm32-wasip2 --target-dir "$target" --examples
size() { wc -c <"$target/wasm32-wasip2/stripped/examples/$1.wasm"; }

empty=$(size empty)
printf '%-9s %6d bytes\n' empty "$empty"
for guest in blocking draining; do
  added=$(($(size $guest) - empty))
  printf '%-9s %6d bytes more\n' $guest $added
  if ((added >= limit)); then
    echo "the $guest guest must add less than $limit bytes" >&2
    exit 1
  fi
done
