#!/usr/bin/env bash
# A wrapper for rustc that adds the counters which libFuzzer steers by, as `cargo fuzz` does.
exec "$@" --cfg fuzzing -Copt-level=1 -Cdebug-assertions -Cpasses=sancov-module \
  -Cllvm-args=-sanitizer-coverage-{level=4,inline-8bit-counters,pc-table}
