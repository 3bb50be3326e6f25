;; A preview 1 module that takes the file `lock` in its first granted folder, and then sleeps for an hour.
;; Its argument says how: `create`, `mkdir`, `link` (from the file `own`) or `stat`.
(module
  (import "wasi_snapshot_preview1" "args_get" (func $args_get (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "path_create_directory" (func $mkdir (param i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "path_filestat_get" (func $stat (param i32 i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "path_link" (func $link (param i32 i32 i32 i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "path_open"
    (func $open (param i32 i32 i32 i32 i32 i64 i64 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "poll_oneoff" (func $poll_oneoff (param i32 i32 i32 i32) (result i32)))

  ;; 0: paths. 64: a subscription. 128: results. 1024: pointers to the arguments. 2048: their text.
  (memory (export "memory") 1)
  (data (i32.const 0) "lockown")

  (func $sleep (param $nanoseconds i64)
    (i32.store (i32.const 80) (i32.const 1)) ;; the monotonic clock
    (i64.store (i32.const 88) (local.get $nanoseconds))
    (drop (call $poll_oneoff (i32.const 64) (i32.const 128) (i32.const 1) (i32.const 256))))

  (func $create (param $how i32) (result i32)
    (call $open (i32.const 3) (i32.const 0) (i32.const 0) (i32.const 4) (local.get $how)
      (i64.const 64 (; write ;)) (i64.const 0) (i32.const 0) (i32.const 128)))

  ;; Ways are told apart by their first letter. Returns 0 once it has the lock.
  (func $attempt (param $way i32) (result i32)
    (if (i32.eq (local.get $way) (i32.const 0x63 (; c ;)))
      (then (return (call $create (i32.const 5 (; create, exclusive ;))))))
    (if (i32.eq (local.get $way) (i32.const 0x6d (; m ;)))
      (then (return (call $mkdir (i32.const 3) (i32.const 0) (i32.const 4)))))
    (if (i32.eq (local.get $way) (i32.const 0x6c (; l ;)))
      (then (return (call $link
        (i32.const 3) (i32.const 0) (i32.const 4) (i32.const 3) (i32.const 3) (i32.const 0) (i32.const 4)))))
    (if (result i32) (call $stat (i32.const 3) (i32.const 0) (i32.const 0) (i32.const 4) (i32.const 128))
      (then (call $create (i32.const 1 (; create ;))))
      (else (i32.const 1))))

  (func $main (export "_start")
    (drop (call $args_get (i32.const 1024) (i32.const 2048)))
    (loop $again
      (if (call $attempt (i32.load8_u (i32.load (i32.const 1028))))
        (then (call $sleep (i64.const 10_000_000)) (br $again))))
    (call $sleep (i64.const 3_600_000_000_000))))
