//! Scenario files, played in both worlds.

mod mistakes;

use std::fs;
use std::net::TcpListener;

use winddown::record::Kind;
use winddown::record::request::Outcome;

use crate::support::{Ran, WORLDS, example, guest, play, record, winddown, written};

/// Plays a scenario in which `PORT` is a free port, with another if that one is taken meanwhile.
fn play_on_a_port(text: &str, flags: &str) -> Ran {
    let attempt = |_| {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        play(&written(&text.replace("PORT", &port.to_string())), flags)
    };
    (0..5)
        .map(attempt)
        .find(|ran| !ran.stderr.contains("AddrInUse") && !ran.stderr.contains("in use"))
        .unwrap()
}

fn outcomes(ran: &Ran) -> Vec<Outcome> {
    let outcomes = ran.events.iter().filter_map(|event| match &event.kind {
        Kind::RequestEnded(request) => Some(request.outcome.clone()),
        _ => None,
    });
    outcomes.collect()
}

fn answered(reply: &str) -> Outcome {
    Outcome::Answered { status: None, reply: reply.into() }
}

#[test]
fn the_examples_do_what_they_say() {
    let play =
        |name, flags: &str| record(winddown().arg("run").arg(example(name)).args(flags.split_whitespace()));
    for ran in WORLDS.iter().map(|world| play("drain", world)) {
        assert!(ran.status() == 0 && ran.stdout.ends_with("none lost\n"), "{ran:#?}");
    }

    let ran = play("power-loss", "--sim");
    assert_eq!(ran.endings().map(|ending| ending.status).collect::<Vec<_>>(), [137, 0]);

    let ran = play("two-guests", "--sim");
    assert_eq!((ran.status(), outcomes(&ran)), (143, vec![answered("hello 1"), answered("hello 2")]));
    assert!(ran.stdout.lines().last().unwrap().parse::<u64>().is_ok(), "{ran:#?}");
}

#[test]
fn a_client_calls_a_guest_once_it_is_ready_and_the_stop_waits_for_it() {
    let text = r#"
        send = ["TERM@done"]
        guest = [{ path = PLAIN, args = ["compute=100000", "echo=127.0.0.1:PORT"], allow-net = ["loopback"] }]
        client = [{ connect = PORT, raw = "{n}\n", requests = 3 }]"#;
    for ran in WORLDS.iter().map(|world| play_on_a_port(text, world)) {
        assert_eq!((ran.status(), outcomes(&ran)), (143, ["1", "2", "3"].map(answered).into()), "{ran:#?}");
    }
}

#[test]
fn a_guest_calls_a_scripted_server() {
    let text = r#"
        guest = [{ path = PROBE, args = ["ask=127.0.0.1:PORT"], allow-net = ["loopback"] }]
        server = [{ listen = PORT, raw = "reply {n}\n", delay = "20ms", keep-alive = false }]"#;
    for ran in WORLDS.iter().map(|world| play_on_a_port(text, world)) {
        assert_eq!((ran.status(), ran.stdout.as_str()), (0, "reply 1\n"), "{ran:#?}");
        assert!(ran.events.iter().any(|event| matches!(event.kind, Kind::RequestReceived(_))), "{ran:#?}");
    }
}

#[test]
fn a_client_speaks_http_to_a_server() {
    let text = r#"
        send = ["TERM@done"]
        guest = [{ path = PROBE, args = ["ready", "sleep=60000"] }]
        client = [{ connect = PORT, http = "GET /items/{n}" }]
        server = [{ listen = PORT, http = 503, body = "later" }]"#;
    for ran in WORLDS.iter().map(|world| play_on_a_port(text, world)) {
        assert_eq!(outcomes(&ran), [Outcome::Answered { status: Some(503), reply: "later".into() }]);
    }
}

#[test]
fn a_kill_closes_a_connection_and_a_power_loss_leaves_it_silent() {
    let text = r#"
        guest = [{ path = PROBE, args = ["ready", "echo=127.0.0.1:PORT"], allow-net = ["loopback"] }]
        client = [{ connect = PORT, start = "1ms", raw = "no newline", timeout = "5s" }]"#;
    let after = |fault| {
        let flags = format!("--sim --restart always --send {fault} --send TERM@1m");
        outcomes(&play_on_a_port(text, &flags))
    };
    assert_eq!([after("KILL@1s"), after("POWER@1s")], [[Outcome::CutShort], [Outcome::TimedOut]]);
}

#[test]
fn paths_are_relative_to_the_file_and_flags_add_to_it() {
    let top = written(
        r#"[[guest]]
        path = "app.wasm"
        stdin = "input"
        read-only-dir = ["data"]
        args = ["cat", "read=data/note", "env"]
        env = ["A=1"]"#,
    );
    let plan = top.path().join("plan");
    fs::copy(guest("plain"), plan.join("app.wasm")).unwrap();
    fs::create_dir(plan.join("data")).unwrap();
    fs::write(plan.join("data/note"), "noted").unwrap();
    fs::write(plan.join("input"), "typed\n").unwrap();
    for ran in WORLDS.iter().map(|world| play(&top, &format!("{world} --env B=2"))) {
        assert_eq!(ran.stdout, "typed\nnoted\n[(\"A\", \"1\"), (\"B\", \"2\")]\n", "{ran:#?}");
    }
}

#[test]
fn the_status_is_that_of_the_first_guest_to_fail() {
    let top = written(
        r#"guest = [
            { name = "last", path = PROBE, args = ["await-file=/f", "sleep=1000", "exit=4"], dir = [".::/"] },
            { name = "fine", path = PROBE },
            { name = "first", path = PROBE, args = ["write=/f", "exit=3"], dir = [".::/"] },
        ]"#,
    );
    // The real run leaves its file behind, so it comes second.
    for ran in WORLDS.iter().rev().map(|world| play(&top, world)) {
        assert_eq!((ran.status(), ran.endings().count()), (3, 3), "{ran:#?}");
    }
}

#[test]
fn a_signal_aimed_at_one_guest_spares_the_rest() {
    let top = written(
        r#"guest = [
            { name = "aimed", path = PROBE, args = ["ready", "sleep=60000"], send = ["TERM@ready"] },
            { name = "spared", path = PROBE, args = ["sleep=100", "say=spared"] },
        ]"#,
    );
    for ran in WORLDS.iter().map(|world| play(&top, world)) {
        assert_eq!((ran.status(), ran.stdout.as_str()), (143, "spared\n"), "{ran:#?}");
    }
}
