;; price(items) = items * rate(), where `rate` is the embedder's function.
(component
  (import "rate" (func $rate (result u32)))
  (core func $lowered (canon lower (func $rate)))
  (core module $code
    (import "host" "rate" (func $rate (result i32)))
    (func (export "price") (param $items i32) (result i32)
      (i32.mul (local.get $items) (call $rate))))
  (core instance $instance
    (instantiate $code (with "host" (instance (export "rate" (func $lowered))))))
  (func (export "price") (param "items" u32) (result u32)
    (canon lift (core func $instance "price"))))
