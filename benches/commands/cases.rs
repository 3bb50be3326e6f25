//! The commands, and their inputs.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::{grow, once};
use crate::support::{drain, fill_folder, foreign_guest, guest, winddown};

const WORLDS: [&str; 2] = ["run", "run --sim"];

pub fn all() {
    output();
    seed_folder();
    languages();
    database();
    clients();
    scenarios();
    records();
    once("demo all", |_| winddown("demo", "all"));
    once("wit", |_| winddown("wit", "wit"));
}

/// `winddown SUBCOMMAND SUBJECT FLAGS…`, given all but the subject as one line.
fn command(subject: impl AsRef<Path>, line: &str) -> Command {
    let mut words = line.split(' ');
    let mut command = winddown(words.next().unwrap_or_default(), subject);
    command.args(words);
    command
}

fn write(path: impl AsRef<Path>, text: String) {
    fs::write(path, text).expect("the folder is writable");
}

fn output() {
    for run in WORLDS {
        grow(&format!("{run}, 1,000 MiB of output"), 1000, |_, size| {
            command(guest("plain"), &format!("{run} output={size}"))
        });
    }
}

fn seed_folder() {
    let fuzz = "fuzz --dir seed::/data --jobs 1 --executions 10000 --depth 8";
    for (what, line) in [("run --sim", "run --sim --dir seed::/data"), ("fuzz for 10,000 executions", fuzz)] {
        grow(&format!("{what}, a 100 MB seed folder"), 100, |folder, size| {
            fill_folder(&folder.join("seed"), size);
            command(guest("saves"), line)
        });
    }
    // A finding that is gone is the most work, since that takes a new search.
    grow("replay of a fixed bug, a 100 MB seed folder", 100, |folder, size| {
        fill_folder(&folder.join("seed"), size);
        let install =
            |fixture| fs::copy(guest(fixture), folder.join("app.wasm")).expect("the folder is writable");
        install("bugs");
        let mut fuzz = command("app.wasm", "fuzz --dir seed::/data --out found truncated-settings broken");
        fs::write(
            folder.join("seed/settings"),
            include_bytes!("../../examples/bugs/seeds/settings/settings"),
        )
        .and_then(|()| fuzz.current_dir(folder).output())
        .expect("the campaign runs");
        install("empty");
        let mut findings = fs::read_dir(folder.join("found")).expect("there is a finding").flatten();
        let finding = findings.find(|file| file.file_name().to_string_lossy().ends_with(".finding.json"));
        command(finding.expect("there is a finding").path(), "replay")
    });
}

fn languages() {
    for (language, name) in [("Go", "go"), ("Python", "python")] {
        let Some(guest) = foreign_guest(name) else { continue };
        let copy = |folder: &Path, verb: &str, bytes: usize| {
            fs::create_dir(folder.join("data")).expect("the folder is writable");
            write(folder.join("data/in"), "x".repeat(bytes));
            command(&guest, &format!("{verb} --dir data::/data /data/in /data/out"))
        };
        for run in WORLDS {
            grow(&format!("{run}, {language} copying 50 MB"), 50_000_000, |folder, size| {
                copy(folder, run, size)
            });
        }
        grow(&format!("fuzz for 1,000 executions, {language}"), 1000, |folder, size| {
            copy(folder, &format!("fuzz --jobs 1 --depth 8 --executions {size}"), 100)
        });
    }
}

fn database() {
    let Some(bank) = foreign_guest("bank") else { return };
    let fuzz = "fuzz --jobs 1 --executions 50";
    for (what, verb) in [(WORLDS[0], WORLDS[0]), (WORLDS[1], WORLDS[1]), ("fuzz for 50 executions", fuzz)] {
        grow(&format!("{what}, 1,000 SQLite transactions"), 1000, |folder, size| {
            fs::create_dir(folder.join("data")).expect("the folder is writable");
            command(&bank, &format!("{verb} --dir data::/data /data/db {size} no-lock DELETE FULL"))
        });
    }
}

fn clients() {
    for run in WORLDS {
        grow(&format!("{run}, a server with 1,000 clients"), 1000, |folder, size| {
            let address = std::net::TcpListener::bind("127.0.0.1:0").and_then(|free| free.local_addr());
            let (path, address) = (guest("http-server"), address.expect("a port is free"));
            let server =
                format!("[[guest]]\npath = {path:?}\nargs = ['{address}']\nallow-net = ['loopback']\n");
            let client =
                format!("[[client]]\nconnect = '{address}'\nhttp = '/'\nrequests = 10\nkeep-alive = true\n");
            write(
                folder.join("server.toml"),
                format!("send = ['TERM@done']\n{server}{}", client.repeat(size)),
            );
            command("server.toml", run)
        });
    }
}

fn scenarios() {
    grow("test, 1,000 scenarios", 1000, |folder, size| {
        for number in 1..=size {
            let (send, path) = (format!("send = ['TERM@ready+{number}ms']"), guest("drain"));
            let text =
                format!("{send}\n[[guest]]\npath = {path:?}\nexpect = {{ status = 0, lost-tasks = 0 }}\n");
            write(folder.join(format!("{number}.toml")), text);
        }
        command(".", "test --jobs 1")
    });
}

fn records() {
    let record = |run: &str, events| {
        command(guest("probe"), &format!("{run} --record run.jsonl churn={}", events / 2))
    };
    for run in WORLDS {
        grow(&format!("{run} --record, a million events"), 1_000_000, |_, size| record(run, size));
    }
    for report in ["report", "report --events", "report --html page", "report --perfetto trace"] {
        grow(&format!("{report}, a million events"), 1_000_000, |folder, size| {
            drain(record(WORLDS[1], size).current_dir(folder));
            command("run.jsonl", report)
        });
    }
}
