//! Random calls through one guest get the same answers in the real and the simulated world.
//!
//! The simulator copies Linux, so that is the only real world to compare it with. `WINDDOWN_SEEDS=500`
//! makes each test try that many scripts.

#![cfg(target_os = "linux")]

mod preview_1;
mod script;

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use self::script::{Templates, generate};
use crate::support::{file, guest, winddown};

const FILE_CALLS: Templates = &[
    (12, "open-at BASE 0|1 PATH 0|0|1|1|1|2|4|5|8|9|BITS 1|2|3|3|3|0|35|BITS"),
    (6, "open-at 0 0 x|y 1 1|2|3|3|3"),
    (4, "drop ANY"),
    (3, "read-via-stream ANY OFFSET"),
    (2, "write-via-stream ANY OFFSET"),
    (1, "append-via-stream ANY"),
    (4, "input.read|input.read|input.skip ANY LENGTH"),
    (4, "output.write|output.write-and-flush ANY TEXT"),
    (1, "output.write-zeroes ANY LENGTH"),
    (1, "input.drop ANY"),
    (1, "input.drop|output.drop ANY"),
    (4, "read ANY LENGTH OFFSET"),
    (4, "write ANY TEXT OFFSET"),
    (1, "advise ANY LENGTH OFFSET"),
    (1, "sync|sync-data ANY"),
    (8, "get-flags|get-type|stat|stat|read-directory ANY"),
    (2, "set-size ANY OFFSET"),
    (2, "set-times ANY TIME TIME"),
    (1, "is-same-object ANY ANY"),
    (6, "stat-at|stat-at|same-hash BASE 0|1 PATH"),
    (2, "set-times-at BASE 0|1 PATH TIME TIME"),
    (10, "create-directory-at|remove-directory-at|unlink-file-at|readlink-at BASE PATH"),
    (2, "symlink-at BASE PATH PATH"),
    (3, "remove-directory-at|unlink-file-at 0 a|b|f|l|d/a|d/b|d/d"),
    (4, "rename-at BASE PATH|PATH|x BASE PATH"),
    (2, "link-at BASE 0|0|0|1 PATH|x|y BASE PATH"),
];

/// A listener, both ends of a connection to it, and a new socket.
const SOCKET_OPENING: &str = "tcp clear
tcp create\nOPTIONS\ntcp start-bind 0 any\ntcp finish-bind 0\ntcp start-listen 0\ntcp finish-listen 0
tcp create\nOPTIONS\ntcp start-connect 1 0\ntcp finish-connect 1\ntcp accept 0
tcp create\nOPTIONS\n";

/// Sets the options of the newest socket: of five or fewer, 59 names the last. A kernel's defaults can
/// be configured, and it copies a listener's options as a connection arrives, not as it is accepted.
const OPTIONS: &str = "tcp set-hop-limit 59 9\ntcp set-keep-alive-enabled 59 1\ntcp set-keep-alive-count 59 9
tcp set-keep-alive-idle-time 59 99000000000\ntcp set-keep-alive-interval 59 99000000000";

const SOCKET_CALLS: Templates = &[
    (6, "tcp write 1|2|ANY TEXT"),
    (10, "tcp read 1|2|ANY 0|3|100|100"),
    (1, "tcp flush 1|2|ANY"),
    (3, "tcp shutdown 1|2|ANY receive|send|send|both"),
    (3, "tcp drop 1|2|ANY"),
    (3, "tcp start-bind 3|ANY any|any|0|ANY|ipv6"),
    (2, "tcp start-bind 3 any|0\ntcp finish-bind 3"),
    (2, "tcp start-connect 3|ANY 0|0|ANY|ipv6"),
    (3, "tcp start-connect 3 0|0|ANY\ntcp finish-connect 3"),
    (6, "tcp finish-bind|start-listen|finish-listen|finish-connect 3|ANY"),
    (3, "tcp accept 0|0|ANY\nOPTIONS"),
    (6, "tcp addresses|options 3|ANY"),
    (1, "tcp set-keep-alive-enabled|set-hop-limit|set-keep-alive-count 3|ANY 0|1|200"),
    (1, "tcp set-keep-alive-idle-time|set-keep-alive-interval 3|ANY 0|1|90500000000|99000000000000"),
    (1, "tcp set-listen-backlog-size|set-receive-buffer-size|set-send-buffer-size 3|ANY 0|65536"),
];

#[test]
fn files_agree_in_wasi_0_2() {
    for seed in seeds() {
        let script = generate(FILE_CALLS, seed, 1000);
        let [simulated, real] = in_both_worlds(&guest("raw-calls"), &script).map(lines);
        assert_agree(seed, &simulated, &real);
        assert_varied(&real);
    }
}

#[test]
fn files_and_sockets_agree_in_preview_1() {
    for seed in seeds() {
        let script = generate(preview_1::CALLS, seed, 1000);
        let module = file(preview_1::assemble(&script));
        let [simulated, real] =
            in_both_worlds(&module, "some input\n").map(|output| preview_1::answers(&script, &output));
        assert_agree(seed, &simulated, &real);
        assert_varied(&real);
    }
}

#[test]
fn sockets_agree_in_wasi_0_2() {
    for seed in seeds() {
        let round = |round| SOCKET_OPENING.to_owned() + &generate(SOCKET_CALLS, seed * 8 + round, 25);
        let script = (0..8).map(round).collect::<String>().replace("OPTIONS", OPTIONS);
        // A busy kernel may deliver a packet late. A true difference shows every time.
        let attempt = || in_both_worlds(&guest("raw-calls"), &script).map(lines);
        let agreeing = (0..3).map(|_| attempt()).find(|[simulated, real]| simulated == real);
        let [simulated, real] = agreeing.unwrap_or_else(attempt);
        assert_agree(seed, &simulated, &real);
        assert_varied(&real);
    }
}

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("WINDDOWN_SEEDS").map_or(4, |count| count.parse().unwrap())
}

/// The guest's output, simulated and then real, with one folder that it may change and one that it may not.
fn in_both_worlds(guest: &Path, stdin: &str) -> [Vec<u8>; 2] {
    let top = tempfile::tempdir().unwrap();
    for folder in ["work", "fixed"].map(|name| top.path().join(name)) {
        fs::create_dir_all(folder.join("d/d")).unwrap();
        fs::write(folder.join("f"), "the first contents").unwrap();
        fs::write(folder.join("d/f"), "nested").unwrap();
        symlink("d", folder.join("l")).unwrap();
        symlink("../f", folder.join("d/l")).unwrap();
    }
    fs::write(top.path().join("stdin"), stdin).unwrap();

    [&["--sim"][..], &[]].map(|world| {
        let mut command = winddown();
        command.current_dir(&top).arg("run").arg(guest).args(world);
        command.args("--dir work --read-only-dir fixed --stdin stdin --allow-net 127.0.0.1".split(' '));
        // A generated module is never seen again.
        command.args(guest.extension().is_none().then_some("--no-cache"));
        let output = command.output().unwrap();
        assert!(output.status.success(), "{world:?}: {}", String::from_utf8_lossy(&output.stderr));
        output.stdout
    })
}

fn lines(output: Vec<u8>) -> Vec<String> {
    String::from_utf8(output).unwrap().lines().map(Into::into).collect()
}

#[track_caller]
fn assert_agree(seed: u64, simulated: &[String], real: &[String]) {
    if let Some(at) = simulated.iter().zip(real).position(|(simulated, real)| simulated != real) {
        let before = real[at.saturating_sub(30)..at].join("\n");
        panic!("seed {seed}, after\n{before}\nsimulated: {}\nreal:      {}", simulated[at], real[at]);
    }
    assert_eq!(simulated.len(), real.len());
}

/// Two worlds that refused everything would agree too.
#[track_caller]
fn assert_varied(answers: &[String]) {
    let count = |mark| answers.iter().filter(|answer| answer.contains(mark)).count();
    assert!(count("-> Ok").min(count("-> Err")) > answers.len() / 10, "{answers:#?}");
}
