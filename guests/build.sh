#!/usr/bin/env bash
# Rebuilds guests/prebuilt. Needs `rustup target add wasm32-wasip2`.
set -euo pipefail
cd "$(dirname "$0")"
root=$(cd .. && pwd)
target=${CARGO_TARGET_DIR:-$root/target}

# The committed files must hold no path from the machine that built them.
flags="${CARGO_TARGET_WASM32_WASIP2_RUSTFLAGS:-} --remap-path-prefix=$root/guests=guests"
cargo fetch --locked --quiet
for crates in "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*; do
  flags+=" --remap-path-prefix=$crates=/rust/deps"
done

CARGO_TARGET_WASM32_WASIP2_RUSTFLAGS=$flags \
  cargo build --locked --release --target wasm32-wasip2 --target-dir "$target" --workspace --bins --message-format json-render-diagnostics |
  sed -n 's/.*"executable":"\([^"]*\.wasm\)".*/\1/p' |
  while read -r guest; do install -m 644 "$guest" prebuilt/; done

CARGO_TARGET_WASM32_WASIP2_RUSTFLAGS=$flags \
  cargo build --locked --release --target wasm32-wasip2 --target-dir "$target" --package plugins --examples
for source in plugins/examples/*.rs; do
  name=$(basename "$source" .rs)
  install -m 644 "$target/wasm32-wasip2/release/examples/$name.wasm" "prebuilt/${name//_/-}.wasm"
done

# Compilers differ in their output, so staleness is judged by the sources instead.
cd "$root"
git ls-files --cached --others --exclude-standard -- 'guests/*.rs' 'guests/*Cargo.toml' guests/Cargo.lock wit |
  LC_ALL=C sort | git hash-object --stdin-paths | git hash-object --stdin >guests/prebuilt/sources.hash
