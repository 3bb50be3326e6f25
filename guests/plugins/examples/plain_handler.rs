//! An HTTP handler that knows nothing of winddown, so any host can serve it.

use plugins::http::{Handler, Obedient};

struct Deaf;

impl Obedient for Deaf {
    fn obey(_: &str) {}
}

type Exported = Handler<Deaf>;

wasip2::http::proxy::export!(Exported);
