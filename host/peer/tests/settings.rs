//! What the settings accept, and what they say about the rest.

use super::{client, parse, server};
use crate::scenario::peer::{self, Client, Server};

#[test]
fn contradictions_are_refused() {
    for (lines, advice) in [
        ("", "it has no request"),
        ("http = '/'; raw = 'x'", "not both"),
        ("http = '/'; until = 'x'", "HTTP says where"),
        ("raw = 'x'; body = 'y'", "need `http`"),
        ("raw = 'x'; until = ''", "from 1 to 64"),
        ("raw = 'x'; until-bytes = 0", "from 1 to 64MiB"),
        ("raw = 'x'; until-bytes = 1; until-close = true", "only one of"),
        ("http = '/'; headers = { Content-Length = '1' }", "follows from `body`"),
        ("http = '/'; headers = { A = \"b\\nc\" }", "HTTP forbids"),
        ("http = '/'; connections = 0", "from 1 to 1024"),
        ("http = '/'; requests = 'endless'; every = '0s'", "stop the clock"),
        ("http = '/'; requests = 2; stall-after = 1", "add a `timeout`"),
        ("http = '/'; idle-timeout = '1s'", "needs `keep-alive"),
    ] {
        let error = client(lines).validate().unwrap_err().to_string();
        assert!(error.contains(advice), "{lines}: {error}");
    }
    for (lines, advice) in
        [("", "no reply"), ("http = 99", "200 to 599"), ("http = 204; body = 'x'", "no `body`")]
    {
        let error = server(lines).validate().unwrap_err().to_string();
        assert!(error.contains(advice), "{lines}: {error}");
    }
}

#[test]
fn peers_are_checked_together() {
    let error =
        |clients: &[Client], servers: &[Server]| peer::validate(clients, servers).unwrap_err().to_string();
    assert!(error(&[client("http = '/'"), client("")], &[]).starts_with("`client-2`: it has no request"));
    assert!(
        error(&[client("http = '/'; name = 'server-1'")], &[server("http = 200")]).contains("are called")
    );
    assert!(error(&[], &[server("http = 200"), server("http = 500")]).contains("two servers listen"));
}

#[test]
fn mistakes_are_reported_with_their_line() {
    for (lines, advice) in [
        ("connect = 80; http = 'get /'", "did you mean `GET`?"),
        ("connect = 80; requests = 'forever'", "or `endless`"),
        ("connect = 80; keepalive = true", "unknown field `keepalive`"),
        ("http = '/'; connect = 'db:5432'", "is not an address"),
    ] {
        let error = parse::<Client>(lines).unwrap_err().to_string();
        assert!(error.contains("line 2") && error.contains(advice), "{error}");
    }
}

#[test]
fn settings_survive_being_saved() {
    let settings = client("http = 'PUT /{n}'; requests = 'endless'; every = '1.5s'; reset-after = '1KiB'");
    assert_eq!(serde_json::from_str::<Client>(&serde_json::to_string(&settings).unwrap()).unwrap(), settings);
}
