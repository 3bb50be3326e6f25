//! "Why is it still running?"

use std::fs;
use std::io::Write;
use std::net::TcpStream;
use std::time::Duration;

use winddown::record::{Frame, Kind, Snapshot, SocketState, Thing};

use crate::support::{Live, Ran, WORLDS, command, command_for, file, guest, in_each_world, run};

const FORGETFUL: &str = include_str!("../guests/examples/src/bin/forgetful.rs");

/// The place in `forgetful` of the line that has `code`.
fn place(function: &str, code: &str) -> Frame {
    Frame {
        function: Some(function.into()),
        file: Some("guests/examples/src/bin/forgetful.rs".into()),
        line: FORGETFUL.lines().position(|line| line.contains(code)).map(|index| index as u32 + 1),
        ..Frame::default()
    }
}

/// The first explanation of a wait that `is_it`. The run is then killed.
fn explanation(live: &mut Live, is_it: impl Fn(&Snapshot) -> bool) -> Snapshot {
    let found = |kind: &Kind| match kind {
        Kind::Idle { snapshot, .. } if is_it(snapshot) => Some((**snapshot).clone()),
        _ => None,
    };
    live.await_event(|kind| found(kind).is_some());
    live.child.kill().unwrap();
    live.finish().events.iter().find_map(|event| found(&event.kind)).unwrap()
}

fn explanations(ran: &Ran) -> usize {
    ran.story().matches("idle").count()
}

#[test]
fn two_forgotten_timers_and_a_socket_are_exactly_what_is_reported() {
    for ran in in_each_world("forgetful --allow-net loopback --send TERM@ready --grace 1s") {
        let Snapshot { backtrace, open, open_omitted, .. } =
            &ran.expect(137, "stopping once nothing is pending\n").ending().snapshot;
        let [socket, metrics, sweeper] = &open[..] else { panic!("{open:#?}") };
        assert!(
            *open_omitted == 0
                && open.iter().all(|handle| handle.blocking && handle.age >= Duration::from_secs(1))
        );

        let Thing::Socket { state: SocketState::Listening, local: Some(address), remote: None } =
            socket.thing
        else {
            panic!("{socket:#?}")
        };
        assert!(address.ip().is_loopback() && address.port() != 0);
        for (timer, minutes) in [(metrics, 1), (sweeper, 5)] {
            let Thing::Timer { due } = timer.thing else { panic!("{timer:#?}") };
            let made = ran.events.last().unwrap().at - timer.age;
            assert_eq!((due.abs_diff(made).as_secs_f64() / 60.0).round(), f64::from(minutes));
        }

        let places = [
            (socket.origin.as_ref(), place("open_admin_port", "= create_tcp_socket(")),
            (metrics.origin.as_ref(), place("start_metrics", "subscribe_duration(MINUTE)")),
            (sweeper.origin.as_ref(), place("start_cache_sweeper", "subscribe_duration(5 * MINUTE)")),
            (Frame::authors(backtrace), place("forgetful::main", "poll(&pending")),
        ];
        for (reported, expected) in places {
            assert_eq!(reported, Some(&expected));
            ran.says(&format!(
                "{} ({}:{})",
                expected.function.unwrap(),
                expected.file.unwrap(),
                expected.line.unwrap()
            ));
        }
        ran.says(&format!("TCP socket listening on {address}"));
        assert_eq!(ran.stderr.lines().filter(|line| line.ends_with(" old")).count(), 3, "{}", ran.stderr);
    }
}

#[test]
fn what_blocks_comes_first_and_nothing_closed_or_made_by_the_host_is_listed() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("held"), "").unwrap();
    for (line, tasks) in [
        ("probe say=hi listen=TERM write=/data/closed task=job hold=/data/held", 1),
        ("steps.wat say=hi hold=held", 0),
    ] {
        let mut command = command(&format!("{line} sleep=3600000 --dir .::/data --explain-after 20ms"));
        command.current_dir(&folder);
        let asleep = |at: &Snapshot| at.open.iter().any(|handle| matches!(handle.thing, Thing::Timer { .. }));
        let open = explanation(&mut Live::start(command), asleep).open;

        assert!(matches!(open[0].thing, Thing::Timer { .. }) && open[0].blocking, "{open:#?}");
        let mut held = vec![Thing::Task { label: "job".into() }; tasks];
        held.push(Thing::File { path: "/data/held".into() });
        assert!(open[1..].iter().map(|handle| &handle.thing).eq(&held), "{open:#?}");
        assert!(open[1..].iter().all(|handle| !handle.blocking && handle.origin.is_some()), "{open:#?}");
    }
}

#[test]
fn without_debug_information_the_authors_function_is_still_named() {
    let mut wasm = fs::read(guest("plain")).unwrap();
    for at in 0..wasm.len() {
        if wasm[at..].starts_with(b".debug_") {
            wasm[at] = b'_';
        }
    }
    let guest = file(wasm);
    let at = explanation(&mut Live::start(command_for(&guest, "sleep=3600000 --explain-after 20ms")), |at| {
        !at.open.is_empty()
    });
    for frame in [Frame::authors(&at.backtrace), at.open[0].origin.as_ref()] {
        assert_eq!(frame, Some(&Frame { function: Some("plain::main".into()), ..Frame::default() }));
    }
}

#[test]
fn an_accepted_connection_has_both_its_addresses() {
    let mut live = Live::start(command("plain echo=127.0.0.1:0 --allow-net loopback --explain-after 20ms"));
    let client = TcpStream::connect(live.line()).unwrap();
    let open = explanation(&mut live, |at| at.open.len() == 2).open;
    let (local, remote) = (client.peer_addr().ok(), client.local_addr().ok());
    assert_eq!(open[0].thing, Thing::Socket { state: SocketState::Connected, local, remote });
    assert_eq!(open[1].thing, Thing::Socket { state: SocketState::Listening, local, remote: None });
}

#[test]
fn an_outgoing_connection_has_both_its_addresses() {
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let remote = server.local_addr().unwrap();
    let mut live =
        Live::start(command(&format!("plain fetch={remote} --allow-net loopback --explain-after 20ms")));
    let (_connection, local) = server.accept().unwrap();
    let connected = Thing::Socket { state: SocketState::Connected, local: Some(local), remote: Some(remote) };
    assert_eq!(
        explanation(&mut live, |at| at.open.iter().any(|handle| handle.thing == connected)).open.len(),
        1
    );
}

#[test]
fn an_activity_is_shown_at_the_place_that_it_gave() {
    for ran in in_each_world("probe activity=flusher stopping=x spin --grace 10ms") {
        ran.says("Holding open:\n    flusher, ").says("from given.rs:7");
    }
}

#[test]
fn a_long_list_is_cut_and_counted() {
    for ran in in_each_world("probe timers=1500 stopping=x spin --grace 10ms") {
        let snapshot = &ran.says("and 1480 more").ending().snapshot;
        assert_eq!((snapshot.open.len(), snapshot.open_omitted), (1000, 500));
    }
}

#[test]
fn a_guest_that_polls_for_a_file_is_explained_once_and_carries_on() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = command("plain await-file=/flag say=found --dir .::/ --explain-after 100ms");
    command.current_dir(&folder);
    let mut live = Live::start(command);
    live.await_event(|kind| matches!(kind, Kind::Idle { duration, .. } if duration.as_millis() >= 100));
    fs::write(folder.path().join("flag"), "").unwrap();
    live.finish()
        .expect(0, "found\n")
        .says("has only slept and polled")
        .says("in plain_step (guests/fixtures/src/lib.rs:");
}

#[test]
fn each_idle_stretch_is_explained_once() {
    let mut live = Live::start(command("plain cat --explain-after 20ms"));
    live.await_event(|kind| matches!(kind, Kind::Idle { .. }));
    live.child.stdin.as_ref().unwrap().write_all(b"work\n").unwrap();
    assert_eq!(live.line(), "work");
    live.close_stdin();
    live.finish().expect(0, "").says("reading stdin");

    for ran in in_each_world("steps.wat sleep=1000 --explain-after 20ms") {
        assert_eq!(explanations(&ran), 1, "{ran:#?}");
    }
}

#[test]
fn a_guest_that_works_is_not_explained() {
    let napping = |work: &str| format!("sleep=50 {work} ").repeat(30);
    let busy = [
        "plain spin --send KILL@1500ms".into(),
        format!("steps.wat {}", napping("say=tick")),
        format!("probe {}", napping("heartbeat")),
        format!("probe {}", napping("task=a finish")),
    ];
    std::thread::scope(|scope| {
        for (line, world) in busy.iter().flat_map(|line| WORLDS.iter().map(move |world| (line, world))) {
            scope.spawn(move || {
                assert_eq!(explanations(&run(&format!("{line} --explain-after 1s {world}"))), 0, "{line}")
            });
        }
    });
}

#[test]
fn nothing_is_explained_unasked_or_early() {
    for flag in ["", "--explain-after 1h"] {
        for ran in in_each_world(&format!("steps.wat sleep=100 {flag}")) {
            assert_eq!((&*ran.story(), &*ran.stderr), ("started ready ended", ""));
        }
    }
}
