#!/usr/bin/env bash
# Checks that what is committed installs from a git URL and from its package, and that the SDK's package works.
#
#   tests/install.sh
#
# Needs the wasm32-wasip2 target. It builds in the usual target folder, so that Wasmtime is not built again, and so
# replaces target/debug/winddown until the next build.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$root/target}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# unpack NAME: packages the crate in the working folder, and unpacks it as $scratch/NAME.
unpack() {
  cargo package --quiet --locked --allow-dirty --no-verify --package "$1" --target-dir "$scratch/packed"
  local archive=("$scratch/packed/package/$1"-[0-9]*.crate) size
  size=$(wc -c <"${archive[0]}")
  echo "$1 packs into $size bytes"
  ((size < 2000000))
  mkdir "$scratch/$1"
  tar -xzf "${archive[0]}" -C "$scratch/$1" --strip-components 1
}

# try NAME SOURCE...: installs a binary, and uses it in a folder that holds nothing of the checkout but one guest.
try() (
  cargo install --quiet --locked --debug --root "$scratch/$1" "${@:2}"
  mkdir -p "$scratch/$1/work/data"
  cd "$scratch/$1/work"
  cp "$root/guests/prebuilt/saves.wasm" .
  ../bin/winddown demo tour | grep "found 0 bugs"
  ../bin/winddown demo mid-save --export exercise
  diff -r "$root/guests/sdk/src" exercise/winddown-sdk/src
  ../bin/winddown run saves.wasm --dir data
  test -s data/state
  ../bin/winddown fuzz saves.wasm --dir data --depth 1 --require-complete
)

export WINDDOWN_CACHE_DIR=$scratch/cache
unpack winddown
try from-package --path "$scratch/winddown"

# A repository of its own, since the checkout may be shallow.
origin=$CARGO_TARGET_DIR/origin
rm -rf "$origin" && git init --quiet "$origin"
git archive HEAD | tar -x -C "$origin"
git -C "$origin" add --all
git -C "$origin" -c user.name=test -c user.email=test@example.invalid commit --quiet --message "A copy of HEAD"
try from-git --git "file://$origin" winddown

cd guests
unpack winddown-sdk
cargo new --quiet "$scratch/project"
cd "$scratch/project"
cargo add --quiet winddown-sdk --path ../winddown-sdk
cp ../winddown-sdk/examples/draining.rs src/main.rs
cargo build --quiet --target wasm32-wasip2 --target-dir target
"$scratch/from-package/bin/winddown" run target/wasm32-wasip2/debug/project.wasm --sim --send TERM@1s
