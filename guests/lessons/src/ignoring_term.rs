//! A web server that takes a quarter of a second over each request.

use std::time::Duration;

use winddown_sdk::http::{Request, Response, Server, StatusCode, text};
use winddown_sdk::{Result, drain, run, time};

pub fn broken() -> Result {
    run(async {
        Server::bind("127.0.0.1:18080").await?.serve(answer).await;
        Ok(())
    })
}

pub fn fixed() -> Result {
    run(async {
        drain(); // On a stop signal, finish what is in flight.
        Server::bind("127.0.0.1:18080").await?.serve(answer).await;
        Ok(())
    })
}

async fn answer(_: Request) -> Result<Response> {
    time::sleep(Duration::from_millis(250)).await;
    Ok(text(StatusCode::OK, "thank you\n"))
}
