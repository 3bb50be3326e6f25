;; Copies its input into its own memory and out again, eight bytes at a time as Extism's PDKs do.
(module
  (import "extism:host/env" "input_length" (func $input_length (result i64)))
  (import "extism:host/env" "input_load_u64" (func $input_word (param i64) (result i64)))
  (import "extism:host/env" "input_load_u8" (func $input_byte (param i64) (result i32)))
  (import "extism:host/env" "alloc" (func $alloc (param i64) (result i64)))
  (import "extism:host/env" "store_u64" (func $store_word (param i64 i64)))
  (import "extism:host/env" "store_u8" (func $store_byte (param i64 i32)))
  (import "extism:host/env" "output_set" (func $output_set (param i64 i64)))
  (memory (export "memory") 17)

  (func (export "echo") (result i32)
    (local $length i64) (local $words_end i64) (local $at i64) (local $out i64)
    (local.set $length (call $input_length))
    (local.set $words_end (i64.and (local.get $length) (i64.const -8)))
    (loop $read
      (if (i64.lt_u (local.get $at) (local.get $words_end)) (then
        (i64.store (i32.wrap_i64 (local.get $at)) (call $input_word (local.get $at)))
        (local.set $at (i64.add (local.get $at) (i64.const 8)))
        (br $read)))
      (if (i64.lt_u (local.get $at) (local.get $length)) (then
        (i32.store8 (i32.wrap_i64 (local.get $at)) (call $input_byte (local.get $at)))
        (local.set $at (i64.add (local.get $at) (i64.const 1)))
        (br $read))))

    (local.set $out (call $alloc (local.get $length)))
    (local.set $at (i64.const 0))
    (loop $write
      (if (i64.lt_u (local.get $at) (local.get $words_end)) (then
        (call $store_word (i64.add (local.get $out) (local.get $at)) (i64.load (i32.wrap_i64 (local.get $at))))
        (local.set $at (i64.add (local.get $at) (i64.const 8)))
        (br $write)))
      (if (i64.lt_u (local.get $at) (local.get $length)) (then
        (call $store_byte (i64.add (local.get $out) (local.get $at)) (i32.load8_u (i32.wrap_i64 (local.get $at))))
        (local.set $at (i64.add (local.get $at) (i64.const 1)))
        (br $write))))
    (call $output_set (local.get $out) (local.get $length))
    (i32.const 0)))
