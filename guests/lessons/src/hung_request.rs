//! A web server whose database never answers.

use std::future::pending;
use std::time::Duration;

use winddown_sdk::http::Server;
use winddown_sdk::{Drain, Result, on_cleanup, run};

pub fn broken() -> Result {
    run(async {
        Drain::new().install();
        serve().await
    })
}

pub fn fixed() -> Result {
    run(async {
        // Give up 300 ms before the kill, while cleanup can still run.
        Drain::new().reserve(Duration::from_millis(300)).install();
        serve().await
    })
}

async fn serve() -> Result {
    on_cleanup("flush the log", async |_| {
        println!("the log is flushed");
        Ok(())
    });
    let server = Server::bind("127.0.0.1:18080").await?;
    server.serve(async |_request| pending().await).await;
    Ok(())
}
