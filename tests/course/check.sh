#!/usr/bin/env bash
# Checks what `cargo test` cannot: the pages in a browser, and live mode in a terminal.
# Usage: tests/course/check.sh WINDDOWN. Needs Node.js 20, chromium and tmux.
# With SCREENSHOTS=DIR it also saves pictures of the pages there.
set -euo pipefail
WINDDOWN=$(realpath "$1")
export WINDDOWN
cd "$(dirname "$0")"
root=$(cd ../.. && pwd)
scratch=$(mktemp -d)
terminal() { tmux -S "$scratch/tmux" "$@"; }
trap 'terminal kill-server 2>/dev/null || true; rm -rf "$scratch"' EXIT

echo "== Types and lints"
npm ci --silent --ignore-scripts
scripts=("$root/host/report/html/page.js" "$root/docs/tour.mjs" pages.test.js)
npx tsc --allowJs --checkJs --noEmit --strict --skipLibCheck --target es2023 --module nodenext --types node "${scripts[@]}"
npx oxlint --deny-warnings --deny suspicious "${scripts[@]}"

echo "== The pages in Chromium"
node --test pages.test.js

echo "== Live mode in a terminal"
await_screen() {
  local deadline=$((SECONDS + 120))
  until terminal capture-pane -p -J -S - | grep -F -- "$1" >/dev/null; do
    if ((SECONDS > deadline)); then
      echo "The terminal never showed: $1" >&2
      terminal capture-pane -p -S - >&2
      exit 1
    fi
    sleep 0.1
  done
}
terminal -f /dev/null new-session -d -x 80 -y 50 "PS1='prompt ' bash --norc"
terminal send-keys "\"\$WINDDOWN\" demo ctrl-c --live; echo \"broken gave \$?\"" Enter
await_screen "stdout: tick"
terminal send-keys C-c
await_screen "stdout: goodbye"
sleep 0.25 # The same signal at once would count as an echo of the first.
terminal send-keys C-c
await_screen "KILL 137"
await_screen "broken gave 137"
terminal send-keys "\"\$WINDDOWN\" demo ignoring-term --live --fixed" Enter
await_screen "was answered with 200"
terminal send-keys C-c
await_screen "O exit 0"
