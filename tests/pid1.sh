#!/usr/bin/env bash
# Checks winddown as a container's first process. Needs Linux, and the right to make a PID namespace.
# Usage: tests/pid1.sh [WINDDOWN]
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
winddown=${1:-$root/target/debug/winddown}
probe=$root/guests/prebuilt/probe.wasm
scratch=$(mktemp -d)
export WINDDOWN_CACHE_DIR=$scratch/cache
outer=
trap '[[ -z $outer ]] || kill -KILL "$outer"; rm -rf "$scratch"' EXIT

fail() {
  echo "pid1: $*" >&2
  exit 1
}

# Retries a command for up to a minute.
await() {
  for _ in {1..1200}; do
    "$@" && return
    sleep 0.05
  done
  fail "gave up waiting for: $*"
}

children() { cat "/proc/$1/task/$1/children"; }
find_first() { first=$(children "$outer") && first=${first% } && [[ $first ]]; }
is_listening() { grep -qx signals "/proc/$first/task/"*/comm; }
is_childless() { [[ -z $(children "$first") ]]; }
has_exited() { [[ ! -d /proc/$first ]]; }

# Starts a command as process 1, and sets `first` to its ID out here.
start() {
  : >"$scratch/output"
  unshare --pid --fork --kill-child "$@" >"$scratch/output" 2>&1 &
  outer=$!
  await find_first
}

await_output() { await grep -q "$1" "$scratch/output"; }

# Sends a signal, and checks the status that follows.
stop() {
  local signal=$1 expected=$2 what=$3 status=0
  kill "-$signal" "$first"
  await has_exited
  wait "$outer" || status=$?
  outer=
  ((status == expected)) || fail "$what: status $status, not $expected: $(cat "$scratch/output")"
  echo "ok: $what"
}

unshare --pid --fork true || fail "cannot make a PID namespace; run this as root"

start "$winddown" run "$probe" listen=TERM say=up wait exit=7
await_output up
stop TERM 7 "TERM drains, and the status is the guest's"

start "$winddown" run "$probe" say=up spin
await_output up
stop TERM 143 "a TERM that the guest does not hear ends it"

start "$winddown" run "$probe" listen=TERM say=up spin --grace 50ms
await_output up
stop TERM 137 "the deadline holds"

# An entry point's background job becomes winddown's child, as any orphan would.
mkfifo "$scratch/cue"
# shellcheck disable=SC2016 # The inner shell expands these.
start sh -c 'cat "$0" & exec "$@"' "$scratch/cue" "$winddown" run "$probe" say=up sleep=3600000
await_output up
is_childless && fail "there is no orphan to reap"
: >"$scratch/cue"
await is_childless
stop INT 130 "orphans are reaped"

# A FIFO with no writer holds winddown in the phase in which it loads and compiles.
mkfifo "$scratch/slow.wasm"
start "$winddown" run "$scratch/slow.wasm"
await is_listening
stop TERM 143 "a signal before the guest starts ends winddown"
