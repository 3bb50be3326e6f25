//! An HTTP server that stops without losing a request. `/slow` takes a while to answer.

use std::time::Duration;

use winddown_sdk::http::{Request, Response, Server, StatusCode, text};
use winddown_sdk::{Result, drain, on_cleanup, run, time};

async fn answer(request: Request) -> Result<Response> {
    let path = request.uri().path();
    if path.starts_with("/slow") {
        time::sleep(Duration::from_millis(20)).await;
    }
    Ok(text(StatusCode::OK, format!("{} {path} with {} bytes\n", request.method(), request.body().len())))
}

fn main() {
    run(async {
        drain();
        on_cleanup("say goodbye", async |cause| {
            println!("stopped after {cause}");
            Ok(())
        });

        let address = std::env::args().nth(1).unwrap_or("127.0.0.1:8080".into());
        let server = Server::bind(&address).await?;
        println!("listening on {}", server.local_addr()?);
        server.serve(answer).await;
        Ok(())
    })
}
