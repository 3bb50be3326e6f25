;; A component that listens for TERM and then never gets past its start function.
(component
  (import "winddown:lifecycle/signals@0.1.0" (instance $signals
    (type $names (enum "hangup" "interrupt" "quit" "terminate" "user1" "user2"))
    (export "signal" (type $signal (eq $names)))
    (export "listener" (type $listener (sub resource)))
    (export "[constructor]listener" (func (param "signals" (list $signal)) (result (own $listener))))))
  (import "winddown:lifecycle/process@0.1.0" (instance $process (export "ready" (func))))

  (core module $Data
    (memory (export "memory") 1)
    (data (i32.const 0) "\03")) ;; terminate
  (core instance $data (instantiate $Data))
  (core func $listen (canon lower (func $signals "[constructor]listener") (memory (core memory $data "memory"))))
  (core func $ready (canon lower (func $process "ready")))

  (core module $Main
    (import "host" "listen" (func $listen (param i32 i32) (result i32)))
    (import "host" "ready" (func $ready))
    (func $spin_at_start
      (drop (call $listen (i32.const 0) (i32.const 1)))
      (call $ready)
      (loop $again (br $again)))
    (start $spin_at_start)
    (func (export "run") (result i32) (i32.const 0)))
  (core instance $main (instantiate $Main
    (with "host" (instance (export "listen" (func $listen)) (export "ready" (func $ready))))))

  (func $run (result (result)) (canon lift (core func $main "run")))
  (instance $command (export "run" (func $run)))
  (export "wasi:cli/run@0.2.0" (instance $command)))
