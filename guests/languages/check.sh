#!/usr/bin/env bash
# Lints the guests in other languages, and checks those that know nothing of winddown in both worlds.
# The workers are built, run and fuzzed by the commands in docs/guides/guests.md, which tests/manual.rs plays.
#
#   guests/languages/check.sh target/release/winddown
#
# Needs python-zig (from the ziglang package), wit-bindgen, go, gofmt, componentize-py, ruff, mypy, jco, tsc and oxlint.
set -euo pipefail
winddown=$(realpath "${1:?give the path of a winddown binary}")
cd "$(dirname "$0")"
out=${CARGO_TARGET_DIR:-$(cd ../.. && pwd)/target}/languages
mkdir -p "$out"
export WINDDOWN_CACHE_DIR=$out/cache PYTHONDONTWRITEBYTECODE=1

"$winddown" wit --force "$out/wit"

cc=(python-zig cc -target wasm32-wasi -Wall -Wextra -Werror -g -O1)
"${cc[@]}" c/copy.c -o "$out/c.wasm"
"${cc[@]}" c/copy.c -DLISTEN -o "$out/c-listening.wasm"
wit-bindgen c "$out/wit" --world imports --out-dir "$out/c"
"${cc[@]}" -c c/worker.c -I "$out/c" -o "$out/c/worker.o"

jco guest-types "$out/wit" --world-name command --out-dir "$out/types" >/dev/null
tsc --allowJs --checkJs --noEmit --strict --skipLibCheck --target esnext --module nodenext "$out/types/command.d.ts" javascript/*.js
oxlint --deny-warnings javascript

(
  cd go
  export GOOS=wasip1 GOARCH=wasm
  diff <(gofmt -d .) /dev/null
  go vet .
)

rm -rf "$out/bindings"
componentize-py --quiet -d "$out/wit" -w command bindings "$out/bindings"
ruff check --quiet --no-cache python
ruff format --quiet --no-cache --check python
MYPYPATH=$out/bindings mypy --strict --follow-imports silent --no-error-summary --cache-dir "$out/mypy" python

./build.sh "$out" go python

cd "$out"
rm -rf data && mkdir data && echo hello >data/in

# Runs winddown, and keeps the command line, the output and the status for `expect`.
run() {
  command="$*"
  status=0
  output=$("$winddown" run "$@" 2>&1) || status=$?
}

# expect SUCCEEDS|FAILS COUNT TEXT: the last run ended so, and TEXT is on COUNT lines of its output.
expect() {
  local ended=SUCCEEDS
  ((status == 0)) || ended=FAILS
  if [[ $ended != "$1" || $(grep -cF -- "$3" <<<"$output") != "$2" ]]; then
    printf 'FAILED: %s\nexpected: %s\nstatus %s:\n%s\n' "$command" "$*" "$status" "$output"
    exit 1
  fi
}

for guest in c go python; do
  rm -rf data/out left
  run $guest.wasm --sim --dir data::/data --export-disk left /data/in /data/out
  expect SUCCEEDS 1 "copied 6 bytes"
  test ! -e data/out
  run $guest.wasm --dir data::/data /data/in /data/out
  expect SUCCEEDS 1 "copied 6 bytes"
  diff data/out - <<<HELLO
  diff -r data left/data

  # There is one piece of advice, and following it works.
  for folder in /srv/app/ state/ ""; do
    run $guest.wasm --sim "${folder}in" "${folder}out"
    expect FAILS 1 "allow it with --dir FOLDER::"
    read -ra flags <<<"${output##*allow it with }"
    run $guest.wasm --sim "${flags[@]/FOLDER/data}" "${folder}in" "${folder}out"
    expect SUCCEEDS 1 "copied 6 bytes"
  done

  # A failure for another reason brings none.
  run $guest.wasm --sim --dir data::/data /data/missing /data/out
  expect FAILS 0 --dir
  run $guest.wasm --sim nonsense
  expect FAILS 0 --dir
  echo "$guest: ok"
done

# A report points at the author's own code.
for world in --sim ""; do
  run c-listening.wasm $world hang --send TERM@ready --grace 50ms
  expect FAILS 1 "killed at its deadline"
  expect FAILS 2 " hang ("
done
run c.wasm --sim hang --horizon 1s
expect FAILS 2 " hang ("
run go.wasm --sim spin --horizon 20ms
expect FAILS 1 "Running in main.spin"
# A goroutine that sleeps has no WebAssembly stack.
run go.wasm --sim hang --horizon 1s
expect FAILS 2 " runtime.poll_oneoff"
echo "reports: ok"
