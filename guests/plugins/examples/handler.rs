//! An HTTP handler with hooks.

use plugins::Hooks;
use plugins::http::{Handler, Obedient};

struct Orders;

impl Obedient for Orders {
    fn obey(order: &str) {
        plugins::obey(order).unwrap();
    }
}

type Exported = Handler<Orders>;

wasip2::http::proxy::export!(Exported);
plugins::bindings::export!(Hooks with_types_in plugins::bindings);
