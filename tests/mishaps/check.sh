#!/usr/bin/env bash
# Checks what `cargo test` cannot: winddown on a disk that is really full, and its progress line after a signal.
# Usage: tests/mishaps/check.sh WINDDOWN. Needs tmux, and leave to make a mount namespace.
set -euo pipefail
[[ ${2-} == inside ]] || exec unshare --map-root-user --mount "$0" "$(realpath "$1")" inside
winddown=$1
root=$(cd "$(dirname "$0")/../.." && pwd)
scratch=$(mktemp -d)
terminal() { tmux -S "$scratch/tmux" "$@"; }
trap 'terminal kill-server 2>/dev/null || true; umount -q "$scratch/disk" || true; rm -rf "$scratch"' EXIT
cd "$scratch"
cp -r "$root"/tests/fuzz/fixtures/* "$root"/guests/prebuilt/plain.wasm .
printf '[[guest]]\npath = "save.wat"\ndir = ["data"]\nexpect.status = 0\n' >passes.toml
mkdir disk tmp
mount -t tmpfs -o size=1m tmpfs disk
export WINDDOWN_CACHE_DIR=$scratch/cache TMPDIR=$scratch/tmp

fail() {
  echo "$1" >&2
  cat said >&2
  exit 1
}

# Runs a command with less and less room. It ends as usual or says that the disk is full, and then works once there is room.
cramp() {
  local usual=$1 pages status failures=0
  shift
  for pages in 32 16 8 4 3 2 1 0; do
    find disk -mindepth 1 -delete
    head -c $(((256 - pages) * 4096)) /dev/zero >disk/ballast
    status=0 && "$winddown" "$@" >said 2>&1 || status=$?
    [[ $status != "$usual" ]] || continue
    ((++failures))
    [[ $status == 125 && $(<said) == *"No space left"* ]] || fail "$*: status $status with $pages pages"
    [[ -z $(find disk -name '.*') && ! -e disk/export ]] || fail "$*: a part was left with $pages pages"
    rm disk/ballast
    status=0 && "$winddown" "$@" >said 2>&1 || status=$?
    [[ $status == "$usual" ]] || fail "$*: status $status once there was room"
  done
  ((failures > 0)) || fail "$*: it never ran out of room"
  echo "ok: $*"
}

echo "== A full disk"
cramp 0 run save.wat --dir data --sim --record disk/run.jsonl --cache-dir disk/cache
cramp 0 run plain.wasm say=a --record disk/run.jsonl
cramp 0 run save.wat --dir data --sim --export-disk disk/export
cramp 0 test passes.toml --junit disk/junit.xml
cramp 1 replay version-1.finding.json --record disk/story.jsonl
cramp 0 report version-1.jsonl --html disk/page.html --perfetto disk/trace.json
cramp 0 demo mid-save --export disk/export
cramp 0 demo mid-save --html disk/course
cramp 0 wit disk/wit
cramp 1 fuzz save.wat --dir data --executions 99 --out disk/findings --html disk/page.html
"$winddown" test tmp/winddown-finding-* >said || true
grep -q 'torn-file: data/a' said || fail "The finding that did not fit was lost"

echo "== The progress line leaves no trace"
screen() { terminal capture-pane -p >said && grep -q -- "$1" said; }
await_screen() {
  local deadline=$((SECONDS + 120))
  until screen "$1"; do
    ((SECONDS < deadline)) || fail "The terminal never showed: $1"
    sleep 0.05
  done
}
terminal -f /dev/null new-session -d -x 80 -y 50 "PS1='prompt ' bash --norc"
cat >campaign.sh <<EOF
echo \$\$ >pid
exec '$winddown' fuzz plain.wasm read=a write=a $(printf 'append=log %.0s' {1..40}) --dir data::. --depth 8 --time 1h
EOF
start() {
  terminal send-keys 'clear; sh campaign.sh; echo "gave $?"' Enter
  await_screen "trying .* torn-file found"
}
start
terminal send-keys C-c
await_screen "gave 1"
! screen "trying" || fail "Ctrl-C left the progress line"
start
kill -HUP "$(<pid)"
await_screen "gave 129"
! screen "trying" || fail "HUP left the progress line"
echo "ok"
