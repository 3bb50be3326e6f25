;; A preview 1 module that never gets past its start function.
(module
  (memory (export "memory") 1)
  (func $spin_at_start (loop $again (br $again)))
  (start $spin_at_start)
  (func (export "_start")))
