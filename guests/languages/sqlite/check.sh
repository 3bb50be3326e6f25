#!/usr/bin/env bash
# Builds a bank on SQLite and its verifier, and checks what the fuzzer finds under each of SQLite's settings.
#
#   guests/languages/sqlite/check.sh target/release/winddown
#
# Needs cargo, jq and python-zig (from the ziglang package).
set -euo pipefail
winddown=$(realpath "${1:?give the path of a winddown binary}")
cd "$(dirname "$0")"
out=${CARGO_TARGET_DIR:-$(cd ../../.. && pwd)/target}/sqlite
export WINDDOWN_CACHE_DIR=$out/cache

../build.sh "$out" sqlite
cd "$out"
rm -rf data findings && mkdir data

# fuzz "SETTINGS OF THE BANK" FLAGS...: runs a campaign over three transactions, and keeps its result for `expect`.
fuzz() {
  local settings
  read -ra settings <<<"$1"
  title="$*"
  "$winddown" fuzz bank.wasm --dir data::/data --json "${@:2}" -- /data/db 3 "${settings[@]}" \
    >result.json 2>result.txt || (($? == 1)) || fail "a campaign that runs"
}

# verified "SETTINGS OF THE BANK" COMMITS_THAT_A_POWER_LOSS_MAY_TAKE FLAGS...
verified() {
  fuzz "no-lock $1" --verify verify.wasm --verify-args /data/db --verify-args "$2" "${@:3}"
}

fail() {
  printf 'FAILED: %s\nexpected %s\n' "$title" "$1"
  cat result.txt
  exit 1
}

# expect WHAT FILTER: the jq filter holds of the last campaign.
expect() {
  jq -e "$2" result.json >/dev/null || fail "$1"
  echo "ok: $1 ($(jq -r '"\(.executions) executions, \(.seconds * 10 | round / 10) s"' result.json))"
}

# The kept finding of this kind.
finding() {
  jq -r --arg kind "$1" '.findings[] | select(.kind == $kind) | .file' result.json
}

corrupt='any(.findings[]; .kind == "check" and (.message | test("corrupt|malformed|not a database")))'

fuzz "lock DELETE FULL" --faults kill --depth 1 --executions 1000
expect "a kill leaves db.lock behind, and a restart fails" \
  'any(.findings[]; .kind == "cannot-restart" and .path == "/data/db.lock")'

rm -rf crashed
"$winddown" replay "$(finding cannot-restart)" --export-disk crashed >result.txt && fail "the same failure on replay"
for _ in 1 2 3; do
  "$winddown" run bank.wasm --dir crashed/data::/data /data/db 3 lock DELETE FULL &>result.txt &&
    fail "a real restart to fail"
  grep -q "database is locked" result.txt || fail "a real restart to find the lock"
done
echo "ok: so does every real restart on the exported disk"

verified "OFF FULL" 3 --faults kill --depth 1 --executions 1000
expect "journal_mode=OFF is corrupted by a kill" "$corrupt"

verified "DELETE OFF" 3 --faults kill --depth 1 --executions 1000
expect "synchronous=OFF survives every kill" '.complete and .findings == []'

verified "DELETE OFF" 3 --faults power --depth 1 --executions 2000
expect "synchronous=OFF is corrupted by a power loss" "$corrupt"

verified "DELETE FULL" 0 --faults signal,kill,io,memory --depth 1 --executions 5000
expect "DELETE with FULL loses nothing to any signal, kill or error" '.complete and .findings == []'

verified "DELETE FULL" 1 --executions 20000
expect "DELETE with FULL loses at most its last commit to a power loss, or to two faults" '.swept and .findings == []'

verified "DELETE FULL" 0 --faults power --depth 1 --executions 5000
expect "DELETE with FULL can lose that commit" 'any(.findings[]; .message | contains("commits were lost"))'
