//! Clients against servers, over both transports.

mod reading;
mod settings;

use std::cell::RefCell;
use std::time::{Duration, Instant};

use tokio::net::TcpSocket;
use tokio::sync::Notify;

use super::{Client, Report, Server};
use crate::real::peers::{self as real, PeerError};
use crate::record::request::{Ended, Outcome};
use crate::scenario::peer;
use crate::sim::net::{Network, Owner, SocketId};

const CLIENT: Owner = Owner(0);
const SERVER: Owner = Owner(1);

/// Settings from TOML with `; ` between its lines.
fn parse<T: serde::de::DeserializeOwned>(lines: &str) -> Result<T, toml::de::Error> {
    toml::from_str(&lines.replace("; ", "\n"))
}

fn client(lines: &str) -> peer::Client {
    parse(&format!("connect = 80; {lines}")).unwrap()
}

fn server(lines: &str) -> peer::Server {
    parse(&format!("listen = 80; {lines}")).unwrap()
}

fn answered(status: Option<u16>, reply: &str) -> Outcome {
    Outcome::Answered { status, reply: reply.into() }
}

fn outcomes(reports: &[Report]) -> Vec<Outcome> {
    let outcome =
        |report: &Report| if let Report::Ended(ended) = report { Some(ended.outcome.clone()) } else { None };
    reports.iter().filter_map(outcome).collect()
}

/// A scheduler that polls a peer only when it is woken or due, so that a lost wakeup fails the test.
struct World {
    net: Network,
    now: Duration,
    client: Client<SocketId>,
    server: Option<Server<SocketId, SocketId>>,
    deadlines: [Option<Duration>; 2],
    reports: Vec<(Duration, Report)>,
}

impl World {
    fn new(client_lines: &str, server_lines: Option<&str>) -> Self {
        let mut net = Network::default();
        let server = server_lines.map(server).map(|settings| {
            settings.validate().unwrap();
            Server::new(&settings, 0, net.listen_anywhere(SERVER, settings.listen.0).unwrap())
        });
        let settings = client(client_lines);
        settings.validate().unwrap();
        let mut client = Client::new(&settings, 0);
        client.start(Duration::ZERO);
        Self {
            net,
            now: Duration::ZERO,
            client,
            server,
            deadlines: [Some(Duration::ZERO), None],
            reports: Vec::new(),
        }
    }

    /// A world in which the test plays the server, with this listener.
    fn with_listener(client_lines: &str) -> (Self, SocketId) {
        let mut world = Self::new(client_lines, None);
        let listener = world.net.listen_anywhere(SERVER, server("").listen.0).unwrap();
        (world, listener)
    }

    /// Runs until nothing more happens within the first minute.
    fn run(&mut self) -> &mut Self {
        for _ in 0..100_000 {
            let due = [CLIENT, SERVER]
                .into_iter()
                .filter_map(|owner| Some((self.deadlines[owner.0]?, owner)))
                .min();
            let next = self.net.next_woken().map(|owner| (self.now, owner)).or(due);
            let Some((now, owner)) = next.filter(|(now, _)| now.as_secs() < 60) else { return self };
            self.now = now;
            let (transport, report) =
                (&mut self.net.transport(owner), &mut |report| self.reports.push((now, report)));
            self.deadlines[owner.0] = match owner {
                CLIENT => self.client.poll(now, transport, report),
                _ => self.server.as_mut().and_then(|server| server.poll(now, transport, report)),
            };
        }
        panic!("the peers are spinning at {:?}", self.now);
    }

    fn finish(&mut self) -> Vec<(u128, Ended)> {
        let report = &mut |report| self.reports.push((self.now, report));
        self.client.finish(self.now, &mut self.net.transport(CLIENT), report);
        let ended = |(at, report): &(Duration, Report)| match report {
            Report::Ended(ended) => Some((at.as_millis(), ended.clone())),
            _ => None,
        };
        self.reports.iter().filter_map(ended).collect()
    }

    fn read(&mut self, id: SocketId) -> String {
        let mut buffer = [0; 512];
        let count = self.net.read(id, &mut buffer).unwrap();
        String::from_utf8_lossy(&buffer[..count]).into()
    }
}

async fn run_for_real(client_lines: &str, server_lines: Option<&str>) -> Vec<Report> {
    // A port that is bound but not listening refuses callers, and no one else can take it meanwhile.
    let deaf = TcpSocket::new_v4().unwrap();
    deaf.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let mut server_settings = server(server_lines.unwrap_or("stall-after = 0"));
    server_settings.listen.0.set_port(0);
    let server = real::Server::bind(&server_settings, 0).await.unwrap();
    let mut settings = client(client_lines);
    settings.connect.0 = if server_lines.is_some() { server.address() } else { deaf.local_addr().unwrap() };

    let (began, done, reports) = (Instant::now(), Notify::new(), RefCell::new(Vec::new()));
    let report = |report| reports.borrow_mut().push(report);
    let client =
        real::Client::new(&settings, 0).unwrap().run(began, done.notified(), || done.notify_one(), report);
    tokio::select! {
        () = client => reports.take(),
        never = server.run(began, report) => match never {},
        () = tokio::time::sleep(Duration::from_secs(30)) => panic!("`{client_lines}` never finished"),
    }
}

#[tokio::test]
async fn both_worlds_agree_on_outcomes() {
    let ok = |reply| answered(Some(200), reply);
    let large = format!("http = 'PUT /'; body = '{}'", "x".repeat(1 << 20));
    let not_http = Outcome::Malformed { reason: "not HTTP/1.1: invalid HTTP version".into() };
    let cases = [
        ("http = '/'; requests = 2", Some("http = 200; body = 'r{n}'"), vec![ok("r1"), ok("r2")]),
        ("http = '/'; requests = 2; keep-alive = true", Some("http = 200; delay = '2ms'"), vec![ok(""); 2]),
        (
            "http = '/'; requests = 2; keep-alive = true",
            Some("http = 200; keep-alive = false"),
            vec![ok(""); 2],
        ),
        ("http = 'HEAD /'; requests = 2; keep-alive = true", Some("http = 200; body = 'x'"), vec![ok(""); 2]),
        ("http = '/'; connections = 20", Some("http = 204"), vec![answered(Some(204), ""); 20]),
        (&large, Some("http = 200"), vec![ok("")]),
        ("raw = \"a\\n\"", Some("raw = \"b\\n\""), vec![answered(None, "b")]),
        ("raw = 'a.'; until-bytes = 2", Some("raw = 'bcd'; until = '.'"), vec![answered(None, "bc")]),
        (
            "raw = 'a'; until-close = true",
            Some("raw = 'b'; until-bytes = 1; keep-alive = false"),
            vec![answered(None, "b")],
        ),
        ("http = '/'", None, vec![Outcome::Refused]),
        ("http = '/'", Some("http = 200; reset-after = 5"), vec![Outcome::Reset]),
        ("raw = \"nonsense\\n\"", Some("http = 200"), vec![Outcome::Closed]),
        ("http = '/'", Some("raw = 'HTTP/1.1 200'; keep-alive = false"), vec![Outcome::CutShort]),
        ("http = '/'", Some("raw = 'hello there'"), vec![not_http]),
        ("http = '/'; timeout = '20ms'", Some("stall-after = 0"), vec![Outcome::TimedOut]),
        ("http = '/'; reset-after = 5", Some("http = 200"), vec![Outcome::Aborted]),
        ("http = '/'; reset-after = 0", Some("http = 200"), vec![Outcome::Aborted]),
        ("http = '/'; stall-after = 5", Some("http = 200"), vec![Outcome::Unanswered]),
    ];
    for (index, (client, server, expected)) in cases.into_iter().enumerate() {
        let simulated = World::new(client, server).run().finish();
        let simulated: Vec<_> = simulated.into_iter().map(|(_, ended)| ended.outcome).collect();
        assert_eq!(simulated, expected, "case {index}, simulated");
        assert_eq!(outcomes(&run_for_real(client, server).await), expected, "case {index}, real");
    }
}

#[tokio::test]
async fn a_real_server_says_why_it_cannot_listen() {
    let mut settings = server("http = 200");
    settings.listen.0.set_port(0);
    let first = real::Server::bind(&settings, 0).await.unwrap();
    settings.listen.0 = first.address();
    assert!(
        matches!(real::Server::bind(&settings, 1).await, Err(PeerError::Listen { name, .. }) if name == "server-2")
    );
    settings.listen.0 = "0.0.0.0:0".parse().unwrap();
    assert!(matches!(real::Server::bind(&settings, 0).await, Err(PeerError::NotLoopback { .. })));
}

#[test]
fn requests_keep_their_pace_and_wait_for_a_free_connection() {
    let times =
        |client, server| Vec::from_iter(World::new(client, server).run().finish().iter().map(|(at, _)| *at));
    let paced = "http = '/'; start = '1s'; requests = 4; every = '10ms'; connections = 2";
    assert_eq!(times(paced, Some("http = 200; delay = '5ms'")), [1005, 1015, 1025, 1035]);
    assert_eq!(times(paced, Some("http = 200; delay = '50ms'")), [1050, 1060, 1100, 1110]);
    assert_eq!(times("http = '/'; requests = 3", None), [0, 100, 200]);
    assert_eq!(times("http = '/'; requests = 'endless'", Some("http = 200")).len(), 6000);
}

#[test]
fn a_kept_connection_is_used_again_and_left_open_until_it_expires() {
    let (mut world, listener) =
        World::with_listener("http = 'POST /{n}'; body = 'n={n}'; requests = 2; keep-alive = true");
    let id = world.run().net.accept(listener).unwrap();
    for n in 1..=2 {
        assert!(!world.client.is_done());
        let expected = format!("POST /{n} HTTP/1.1\r\nHost: 127.0.0.1:80\r\nContent-Length: 3\r\n\r\nn={n}");
        assert_eq!(world.read(id), expected);
        world.net.write(id, b"HTTP/1.1 204 No Content\r\n\r\n").unwrap();
        world.run();
    }
    assert!(world.client.is_done() && !world.net.is_readable(id));

    let (mut world, listener) = World::with_listener("raw = 'a'; keep-alive = true; idle-timeout = '3s'");
    let id = world.run().net.accept(listener).unwrap();
    world.net.write(id, b"\n").unwrap();
    assert_eq!((world.run().now.as_secs(), world.read(id), world.read(id)), (3, "a".into(), String::new()));
}

#[test]
fn a_stalled_client_is_done_and_is_owed_nothing() {
    for (lines, sent) in [("http = '/'; stall-after = 3", true), ("stall-after = 0", false)] {
        let mut world = World::new(lines, Some("http = 200"));
        assert!(world.run().client.is_done());
        assert_eq!(matches!(world.reports[..], [(_, Report::Sent(_))]), sent);
        let [(_, ended)] = &world.finish()[..] else { panic!("one request ends") };
        assert_eq!((&ended.outcome, ended.sent_whole, ended.read), (&Outcome::Unanswered, false, Some(sent)));
    }
}

#[test]
fn the_record_tells_which_requests_a_killed_server_had_read() {
    let (mut world, listener) =
        World::with_listener("raw = 'job {n}'; requests = 5; connections = 3; keep-alive = true");
    let [first, second] = [(); 2].map(|()| world.run().net.accept(listener).unwrap());
    assert_eq!([world.read(first), world.read(second)], ["job 1", "job 2"]);
    world.net.write(first, b"done\n").unwrap();
    world.run().net.close_all(SERVER);

    let ended = world.run().finish();
    let summary =
        Vec::from_iter(ended.iter().map(|(_, ended)| (ended.number, ended.outcome.clone(), ended.read)));
    let expected = [
        (1, answered(None, "done"), Some(true)),
        (2, Outcome::Closed, Some(true)),
        (3, Outcome::Reset, Some(false)),
        (4, Outcome::Closed, Some(false)),
        (5, Outcome::Refused, Some(false)),
    ];
    assert_eq!(summary, expected);

    let json = r#"{"client":"client-1","number":1,"label":"job 1","outcome":"answered","reply":"done","sent_whole":true,"read":true,"took_ns":0}"#;
    assert_eq!(serde_json::to_string(&ended[0].1).unwrap(), json);
    assert_eq!(serde_json::from_str::<Ended>(json).unwrap(), ended[0].1);
}

#[test]
fn a_server_works_through_more_requests_than_one_poll_allows() {
    let mut world = World::new(
        &format!("raw = '{}'; until-bytes = 500", "go.".repeat(500)),
        Some("raw = 'x'; until = '.'"),
    );
    assert_eq!(world.run().finish()[0].1.outcome, answered(None, &"x".repeat(500)));
    let last = world.reports.iter().rev().find_map(|(_, report)| match report {
        Report::Received(received) => Some((received.number, &*received.label)),
        _ => None,
    });
    assert_eq!(last, Some((500, "go")));
}

#[test]
fn callers_beyond_the_backlog_are_served_in_the_end() {
    let ended =
        World::new("http = '/'; connections = 1024; requests = 2000", Some("http = 200; delay = '1s'"))
            .run()
            .finish();
    assert_eq!(ended.iter().filter(|(_, ended)| ended.outcome == answered(Some(200), "")).count(), 2000);
    assert_eq!(ended.last().map(|(at, _)| *at), Some(2000));
}

#[test]
fn a_stalled_server_makes_room_once_its_callers_have_left() {
    let requests = peer::MAX_CONNECTIONS + 200;
    let client = format!("raw = \"a\\n\"; timeout = \"10ms\"; requests = {requests}");
    let mut world = World::new(&client, Some("raw = \"b\"; stall-after = 0"));
    world.run();
    let received = world.reports.iter().filter(|(_, report)| matches!(report, Report::Received(_)));
    assert_eq!(received.count(), requests);
}
