#!/usr/bin/env bash
# Exports exercises and follows each one's README: it must fail as it is given, and pass once it is fixed.
#
#   tests/course/exercises.sh target/release/winddown [LANGUAGE...]
#
# Needs the wasm32-wasip2 target, Python 3 and Node.js 20, and for the lints ruff, mypy, tsc and oxlint.
set -euo pipefail
PATH=$(dirname "$(realpath "${1:?give the path of a winddown binary}")"):$PATH
shift
(($#)) || set -- rust python javascript
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export WINDDOWN_CACHE_DIR=$scratch/cache CARGO_BUILD_BUILD_DIR=$scratch/build
unset CARGO_TARGET_DIR

# follow STATUS: runs the README's commands. `test` and `fuzz` must end with STATUS, and `run` has the guest's own.
follow() {
  local commands command status expected
  mapfile -t commands < <(awk '/^```/ { inside = /sh$/; next } inside' README.md)
  [[ ${commands[*]} == *"winddown test"*"winddown fuzz"* ]]
  for command in "${commands[@]}"; do
    status=0
    bash -c "$command" >"$scratch/output" 2>&1 || status=$?
    case $command in
      "winddown test"* | "winddown fuzz"*) expected=$1 ;;
      "winddown run"*) expected=$((status == 125 ? 0 : status)) ;;
      *) expected=0 ;;
    esac
    # An inconclusive campaign exits 1 too, but has nothing to replay.
    if ((status != expected)) || { [[ $command == "winddown fuzz"* ]] && ((status == 1)) && [[ ! -d findings ]]; }; then
      printf 'FAILED in %s: %s\nstatus %s, expected %s:\n' "$PWD" "$command" "$status" "$expected"
      cat "$scratch/output"
      exit 1
    fi
  done
}

# The Rust lessons are linted in their own workspace.
lint() {
  case $1 in
    python)
      .venv/bin/componentize-py --quiet -d wit -w command bindings "$PWD.bindings"
      ruff check --quiet --no-cache ./*.py
      ruff format --quiet --no-cache --check ./*.py
      MYPYPATH=$PWD.bindings mypy --strict --follow-imports silent --no-error-summary ./*.py
      ;;
    javascript)
      npx jco guest-types wit --world-name command --out-dir types >/dev/null
      tsc --allowJs --checkJs --noEmit --strict --skipLibCheck --target esnext --module nodenext types/command.d.ts ./*.js
      oxlint --silent --deny-warnings ./*.js
      ;;
  esac
}

for language; do
  for lesson in mid-save ctrl-c; do
    winddown demo $lesson --export "$scratch/$language-$lesson" --language "$language" >/dev/null
    cd "$scratch/$language-$lesson"
    follow 1
    lint "$language"
    find . -maxdepth 2 \( -name main.rs -o -path ./main.py -o -path ./main.js \) -exec sed -i 's/broken/fixed/' {} +
    follow 0
    echo "$lesson in $language: ok"
  done
done
