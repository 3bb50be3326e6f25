//! A scenario's scripted clients and servers, on the simulated network.

use super::machine::{Actor, Machine};
use super::net::{Owner, SocketId};
use crate::peer::{Client, Report, Server};
use crate::scenario::text::invalid;
use crate::scenario::{InvalidSetting, Scenario};

pub(super) struct Peers {
    /// The actor that the first peer is. Servers come first, then clients.
    first: Actor,
    servers: Vec<Server<SocketId, SocketId>>,
    clients: Vec<Client<SocketId>>,
    started: bool,
}

impl Peers {
    pub(super) fn new(scenario: &Scenario, machine: &mut Machine) -> Result<Self, InvalidSetting> {
        let first = scenario.guests.len();
        let mut servers = Vec::new();
        for (index, settings) in scenario.servers.iter().enumerate() {
            match machine.net.listen_anywhere(Owner(first + index), settings.listen.0) {
                Ok(listener) => servers.push(Server::new(settings, index, listener)),
                Err(error) => {
                    invalid!("`{}` cannot listen on {}: {error}", settings.name(index), settings.listen)
                }
            }
        }
        let clients =
            scenario.clients.iter().enumerate().map(|(index, settings)| Client::new(settings, index));
        Ok(Self { first, servers, clients: clients.collect(), started: false })
    }

    fn first_client(&self) -> Actor {
        self.first + self.servers.len()
    }

    /// Starts the clients once the guests are ready.
    pub(super) fn start_if_ready(&mut self, machine: &mut Machine) {
        if !self.started && machine.supervisor.ready_at().is_some() {
            self.started = true;
            for (actor, client) in (self.first_client()..).zip(&mut self.clients) {
                client.start(machine.now);
                machine.agenda.set(actor, Some(machine.now));
            }
        }
    }

    pub(super) fn poll(&mut self, actor: Actor, machine: &mut Machine) {
        let Machine { now, supervisor, net, agenda, .. } = machine;
        let transport = &mut net.transport(Owner(actor));
        let report = &mut |report: Report| supervisor.emit(report.into(), *now);
        match actor.checked_sub(self.first_client()) {
            None => agenda.set(actor, self.servers[actor - self.first].poll(*now, transport, report)),
            Some(index) => {
                let client = &mut self.clients[index];
                let was_done = client.is_done();
                agenda.set(actor, client.poll(*now, transport, report));
                if client.is_done() && !was_done {
                    supervisor.client_done(*now);
                }
            }
        }
    }

    /// Reports the requests that the end of the run leaves pending.
    pub(super) fn finish(&mut self, machine: &mut Machine) {
        let Machine { now, supervisor, net, .. } = machine;
        for (actor, client) in (self.first_client()..).zip(&mut self.clients) {
            client.finish(*now, &mut net.transport(Owner(actor)), &mut |report: Report| {
                supervisor.emit(report.into(), *now)
            });
        }
    }
}
