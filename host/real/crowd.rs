//! A scenario's scripted clients and servers, on a thread of their own.

use std::sync::Arc;

use tokio::runtime::Runtime;
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::driver::Driver;
use super::peers::{Client, Server};
use crate::Error;
use crate::peer::Report;
use crate::scenario::Scenario;

/// How far the guests have got.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Progress {
    pub(super) ready: bool,
    pub(super) finished: bool,
}

pub(super) struct Crowd {
    servers: Vec<Server>,
    clients: Vec<Client>,
    runtime: Runtime,
}

impl Crowd {
    /// Binds the servers, so that they are there before any guest. A scenario with no peers has no crowd.
    pub(super) fn gather(scenario: &Scenario) -> Result<Option<Self>, Error> {
        if scenario.servers.is_empty() && scenario.clients.is_empty() {
            return Ok(None);
        }
        let clients = scenario.clients.iter().enumerate().map(|(index, client)| Client::new(client, index));
        let clients = clients.collect::<Result<_, _>>()?;
        // On another thread, since the caller may be inside a runtime of its own.
        let bind = || {
            let runtime =
                tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Error::host)?;
            let servers = scenario
                .servers
                .iter()
                .enumerate()
                .map(|(index, server)| runtime.block_on(Server::bind(server, index)));
            Ok(Some(Self { servers: servers.collect::<Result<_, _>>()?, clients, runtime }))
        };
        std::thread::scope(|scope| scope.spawn(bind).join())
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    /// Returns once the guests have finished and every request is reported.
    pub(super) fn run(self, driver: &Arc<Driver>, progress: &watch::Receiver<Progress>) {
        let reporter = || {
            let driver = driver.clone();
            move |report: Report| driver.emit(report.into())
        };
        let reached = |has_reached: fn(&Progress) -> bool| {
            let mut progress = progress.clone();
            async move { drop(progress.wait_for(has_reached).await) }
        };
        self.runtime.block_on(async {
            for server in self.servers {
                tokio::spawn(server.run(driver.began(), reporter()));
            }
            reached(|progress| progress.ready || progress.finished).await;
            let mut clients = JoinSet::new();
            for client in self.clients {
                let (began, driver) = (driver.began(), driver.clone());
                clients.spawn(client.run(
                    began,
                    reached(|progress| progress.finished),
                    move || driver.client_done(),
                    reporter(),
                ));
            }
            clients.join_all().await;
            reached(|progress| progress.finished).await;
        });
    }
}
