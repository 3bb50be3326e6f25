#!/usr/bin/env bash
# Builds the large guests that the checks and the benchmarks share.
#
#   guests/languages/build.sh FOLDER go python sqlite
#
# They need go, componentize-py, and for sqlite cargo, jq and python-zig (from the ziglang package).
set -euo pipefail
mkdir -p "${1:?give a folder for the guests}"
out=$(realpath "$1")
cd "$(dirname "$0")"

build_sqlite() {
  # A manifest that is never built has cargo fetch the amalgamation.
  mkdir -p "$out/sources"
  cat >"$out/sources/Cargo.toml" <<'END'
package = { name = "sources", edition = "2024" }
lib = { path = "none.rs" }
dependencies = { libsqlite3-sys = { version = "=0.41.0", default-features = false } }
workspace = {}
END
  local manifest sqlite cc=(python-zig cc -target wasm32-wasi -g -O2)
  manifest=$(cargo metadata --quiet --format-version 1 --manifest-path "$out/sources/Cargo.toml" |
    jq -r '.packages[] | select(.name == "libsqlite3-sys") | .manifest_path')
  sqlite=$(dirname "$manifest")/sqlite3

  "${cc[@]}" -c "$sqlite/sqlite3.c" -o "$out/sqlite3.o" -DSQLITE_THREADSAFE=0 -DSQLITE_OMIT_LOAD_EXTENSION \
    -D_WASI_EMULATED_{MMAN,GETPID,SIGNAL,PROCESS_CLOCKS}
  for guest in bank verify; do
    "${cc[@]}" -Wall -Wextra -Werror -I "$sqlite" "sqlite/$guest.c" "$out/sqlite3.o" -o "$out/$guest.wasm" \
      -lwasi-emulated-{mman,getpid,signal,process-clocks}
  done
}

for name in "${@:2}"; do
  case $name in
    go) GOOS=wasip1 GOARCH=wasm go build -C go -buildvcs=false -o "$out/go.wasm" . ;;
    python)
      PYTHONDONTWRITEBYTECODE=1 componentize-py --quiet -d python/copy.wit -w command componentize -p python app -o "$out/python.wasm"
      ;;
    sqlite) build_sqlite ;;
    *) echo "there is no guest called $name" >&2 && exit 1 ;;
  esac
done
