//! A guest has what it was granted, and nothing else.

use std::fs;
use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};

use tempfile::TempDir;

use crate::support::{Live, Ran, WORLDS, command, file, in_each_world, record, run};

/// Holds `secret` and `data/note`.
fn workspace() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("data")).unwrap();
    fs::write(folder.path().join("data/note"), "noted").unwrap();
    fs::write(folder.path().join("secret"), "secret").unwrap();
    folder
}

fn run_in(folder: &TempDir, line: &str) -> Ran {
    record(command(line).current_dir(folder))
}

#[test]
fn arguments_follow_the_files_own_name() {
    for ran in in_each_world("plain args say=é") {
        ran.expect(0, "[\"plain.wasm\", \"args\", \"say=é\"]\né\n");
    }
    let output = command("plain -- args --grace").output().unwrap();
    assert_eq!(output.stdout, b"[\"plain.wasm\", \"args\", \"--grace\"]\n");
}

#[test]
fn flags_may_stand_before_the_guest() {
    let mut command = crate::support::winddown();
    command.args(["run", "--env", "A=1"]).arg(crate::support::guest("plain")).arg("env");
    record(&mut command).expect(0, "[(\"A\", \"1\")]\n");
}

#[test]
fn only_named_variables_are_passed_on() {
    for world in WORLDS {
        let mut command =
            command(&format!("plain env --env A=1 --env SHARED --env UNSET --env A=b=c {world}"));
        command.env("SHARED", "yes").env("PRIVATE", "no").env_remove("UNSET");
        record(&mut command).expect(0, "[(\"SHARED\", \"yes\"), (\"A\", \"b=c\")]\n");
    }
}

#[test]
fn stdin_is_a_file_or_the_hosts_own() {
    let text = "a line\n".repeat(50_000);
    let input = file(&text);
    for guest in ["plain", "steps.wat"] {
        for world in WORLDS {
            let ran = record(command(&format!("{guest} cat {world}")).arg("--stdin").arg(&input));
            assert!(ran.status() == 0 && ran.stdout == text, "{guest}: {}", ran.stderr);
        }
        let ran = record(command(&format!("{guest} cat")).stdin(fs::File::open(&input).unwrap()));
        assert!(ran.status() == 0 && ran.stdout == text, "{guest}: {}", ran.stderr);
    }
}

#[test]
fn a_granted_folder_can_be_read_and_written() {
    let folder = workspace();
    run_in(&folder, "plain read=/in/note write=/in/new remove=/in/note --dir data::/in").expect(0, "noted\n");
    run_in(&folder, "plain read=data/new --dir data").expect(0, "written\n");
    assert!(!folder.path().join("data/note").exists());
}

#[test]
fn a_read_only_folder_is_never_changed() {
    let folder = workspace();
    for step in ["write=/in/note", "append=/in/note", "remove=/in/note", "write=/in/new"] {
        for world in WORLDS {
            let ran =
                run_in(&folder, &format!("plain read=/in/note {step} --read-only-dir data::/in {world}"));
            ran.expect(1, "noted\n").says("PermissionDenied");
        }
    }
    assert_eq!(fs::read_dir(folder.path().join("data")).unwrap().count(), 1);
    assert_eq!(fs::read_to_string(folder.path().join("data/note")).unwrap(), "noted");
}

#[test]
fn nothing_outside_a_granted_folder_is_reachable() {
    let folder = workspace();
    for line in [
        "plain read=secret",
        "plain read=/in/../secret --dir data::/in",
        "steps.wat hold=../secret --dir data",
    ] {
        for world in WORLDS {
            run_in(&folder, &format!("{line} {world}")).expect(1, "");
        }
    }
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink("../secret", folder.path().join("data/link")).unwrap();
        run_in(&folder, "plain read=/in/link --dir data::/in").expect(1, "");
    }
}

#[test]
fn listening_is_denied_with_the_flag_that_allows_it() {
    for ran in in_each_world("plain accept=127.0.0.1:0").chain([run("plain udp=127.0.0.1:0")]) {
        ran.expect(1, "").says("PermissionDenied").says("allow it with --allow-net loopback");
    }
}

#[test]
fn a_grant_covers_only_its_own_port() {
    let [wanted, other] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let address = wanted.local_addr().unwrap();
    for grant in [String::new(), format!("--allow-net {}", other.local_addr().unwrap())] {
        run(&format!("plain fetch={address} {grant}"))
            .expect(1, "")
            .says(&format!("denied connecting to {address}"));
    }
    wanted.set_nonblocking(true).unwrap();
    assert_eq!(wanted.accept().unwrap_err().kind(), io::ErrorKind::WouldBlock);
}

#[test]
fn each_form_of_grant_allows_a_connection() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = server.local_addr().unwrap().to_string();
    for grant in ["all", "loopback", "127.0.0.1", &address] {
        let mut live = Live::start(command(&format!("plain fetch={address} --allow-net {grant}")));
        server.accept().unwrap().0.write_all(b"hello\n").unwrap();
        assert_eq!(live.finish().expect(0, "hello\n").stderr, "");
    }
}

#[test]
fn a_guest_serves_one_connection_after_another() {
    let mut live = Live::start(command("plain echo=127.0.0.1:0 --allow-net loopback"));
    let address = live.line();
    for message in [*b"one", *b"two"] {
        let (mut client, mut reply) = (TcpStream::connect(&address).unwrap(), [0; 3]);
        client.write_all(&message).and_then(|()| client.read_exact(&mut reply)).unwrap();
        assert_eq!(reply, message);
    }
}

#[test]
fn a_guest_that_busy_polls_a_socket_sees_its_connection() {
    let mut live = Live::start(command("plain busy-accept=127.0.0.1:0 say=accepted --allow-net loopback"));
    let _client = TcpStream::connect(live.line()).unwrap();
    live.finish().expect(0, "accepted\n");
}

#[test]
fn outgoing_http_links_and_is_denied() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    for ran in in_each_world(&format!("plain http={}", server.local_addr().unwrap())) {
        assert!(ran.stdout.contains("HttpRequestDenied") && ran.story().contains("denied"), "{ran:#?}");
    }
}

#[test]
fn a_module_that_sleeps_first_still_has_its_folders() {
    run_in(&workspace(), "steps.wat sleep=1 hold=note say=held --dir data").expect(0, "held\n");
}
