//! The smallest async guest that drains: it waits for a signal, runs a hook and exits.

use winddown_sdk::{drain, on_cleanup, run, stopping};

fn main() {
    run(async {
        drain();
        on_cleanup("nothing", async |_| Ok(()));
        stopping().await;
        Ok(())
    })
}
