;; A preview 1 module whose arguments are its script, as with the `plain` fixture.
;; It knows `say=TEXT`, `spin`, `sleep=MS`, `cat`, `flood[=stderr]`, `hold=PATH` and `exit=CODE`.
(module
  (import "wasi_snapshot_preview1" "args_sizes_get" (func $args_sizes_get (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "args_get" (func $args_get (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_read" (func $fd_read (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_write" (func $fd_write (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "path_open"
    (func $path_open (param i32 i32 i32 i32 i32 i64 i64 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "poll_oneoff" (func $poll_oneoff (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "proc_exit" (func $proc_exit (param i32)))
  ;; Tests replace the next line with imports of the lifecycle interface.
  (func $prologue)

  ;; 0: results. 16: one buffer's address and length. 64: a subscription. 128: an event.
  ;; 1024: pointers to the arguments. 2048: their text. 8192: data.
  (memory (export "memory") 1)

  (func $buffer (param $at i32) (param $length i32) (result i32)
    (i32.store (i32.const 16) (local.get $at))
    (i32.store (i32.const 20) (local.get $length))
    (i32.const 16))

  (func $write (param $descriptor i32) (param $at i32) (param $length i32)
    (drop (call $fd_write
      (local.get $descriptor) (call $buffer (local.get $at) (local.get $length)) (i32.const 1) (i32.const 0))))

  ;; The address of the first `byte`, or of the end of the text.
  (func $find (param $at i32) (param $byte i32) (result i32)
    (local $here i32)
    (loop $next
      (local.set $here (i32.load8_u (local.get $at)))
      (if (i32.or (i32.eqz (local.get $here)) (i32.eq (local.get $here) (local.get $byte)))
        (then (return (local.get $at))))
      (local.set $at (i32.add (local.get $at) (i32.const 1)))
      (br $next))
    (unreachable))

  (func $number (param $at i32) (result i32)
    (local $value i32)
    (loop $next
      (if (i32.load8_u (local.get $at))
        (then
          (local.set $value (i32.add
            (i32.mul (local.get $value) (i32.const 10))
            (i32.sub (i32.load8_u (local.get $at)) (i32.const 48))))
          (local.set $at (i32.add (local.get $at) (i32.const 1)))
          (br $next))))
    (local.get $value))

  (func $say (param $text i32) (param $length i32)
    (i32.store8 (i32.add (local.get $text) (local.get $length)) (i32.const 10))
    (call $write (i32.const 1) (local.get $text) (i32.add (local.get $length) (i32.const 1))))

  (func $spin (loop $again (br $again)))

  (func $sleep (param $milliseconds i32)
    (i32.store (i32.const 80) (i32.const 1)) ;; the monotonic clock
    (i64.store (i32.const 88) (i64.mul (i64.extend_i32_u (local.get $milliseconds)) (i64.const 1000000)))
    (drop (call $poll_oneoff (i32.const 64) (i32.const 128) (i32.const 1) (i32.const 0))))

  (func $cat
    (loop $again
      (i32.store (i32.const 0) (i32.const 0))
      (drop (call $fd_read
        (i32.const 0) (call $buffer (i32.const 8192) (i32.const 4096)) (i32.const 1) (i32.const 0)))
      (if (i32.load (i32.const 0))
        (then (call $write (i32.const 1) (i32.const 8192) (i32.load (i32.const 0))) (br $again)))))

  (func $flood (param $descriptor i32)
    (loop $again (call $write (local.get $descriptor) (i32.const 8192) (i32.const 4096)) (br $again)))

  ;; Opens a path under the first granted folder for reading.
  (func $hold (param $path i32) (param $length i32)
    (if (call $path_open (i32.const 3) (i32.const 0) (local.get $path) (local.get $length)
          (i32.const 0) (i64.const 2) (i64.const 0) (i32.const 0) (i32.const 0))
      (then (call $proc_exit (i32.const 1)))))

  ;; Steps are told apart by their first two letters.
  (func $step (param $text i32)
    (local $name i32) (local $value i32) (local $length i32)
    (local.set $name (i32.load16_u (local.get $text)))
    (local.set $value (call $find (local.get $text) (i32.const 61)))
    (local.set $value (i32.add (local.get $value) (i32.ne (i32.load8_u (local.get $value)) (i32.const 0))))
    (local.set $length (i32.sub (call $find (local.get $value) (i32.const 0)) (local.get $value)))
    (if (i32.eq (local.get $name) (i32.const 0x6173 (; sa ;)))
      (then (return (call $say (local.get $value) (local.get $length)))))
    (if (i32.eq (local.get $name) (i32.const 0x7073 (; sp ;)))
      (then (return (call $spin))))
    (if (i32.eq (local.get $name) (i32.const 0x6c73 (; sl ;)))
      (then (return (call $sleep (call $number (local.get $value))))))
    (if (i32.eq (local.get $name) (i32.const 0x6163 (; ca ;)))
      (then (return (call $cat))))
    (if (i32.eq (local.get $name) (i32.const 0x6c66 (; fl ;)))
      (then (return (call $flood (select (i32.const 2) (i32.const 1) (local.get $length))))))
    (if (i32.eq (local.get $name) (i32.const 0x6f68 (; ho ;)))
      (then (return (call $hold (local.get $value) (local.get $length)))))
    (if (i32.eq (local.get $name) (i32.const 0x7865 (; ex ;)))
      (then (call $proc_exit (call $number (local.get $value)))))
    (unreachable))

  (func $main (export "_start")
    (local $index i32) (local $count i32)
    (call $prologue)
    (drop (call $args_sizes_get (i32.const 0) (i32.const 4)))
    (local.set $count (i32.load (i32.const 0)))
    (drop (call $args_get (i32.const 1024) (i32.const 2048)))
    (loop $next
      (local.set $index (i32.add (local.get $index) (i32.const 1)))
      (if (i32.lt_u (local.get $index) (local.get $count))
        (then
          (call $step (i32.load offset=1024 (i32.shl (local.get $index) (i32.const 2))))
          (br $next))))))
