//! Files with mistakes, and files as other systems save them.

use winddown::scenario::Scenario;

use crate::support::{WORLDS, play, winddown, written};

const GOOD: &str = "[[guest]]\npath = PROBE\nargs = [\"say=ran\"]\n";

fn as_on_windows(text: &str) -> String {
    format!("\u{feff}{}", text.replace('\n', "\r\n"))
}

#[test]
fn a_mistake_is_refused_with_its_line_and_the_nearest_spelling() {
    let cases = [
        ("grase = \"1s\"", 4, "did you mean `grace`?"),
        ("max_memory = \"1GiB\"", 4, "did you mean `max-memory`?"),
        ("grace = \"10secnds\"", 4, "did you mean `10seconds`?"),
        ("grace = 10", 4, "did you mean `10s` or `10ms`?"),
        ("grace = 1.5", 4, "did you mean `1.5s` or `1.5ms`?"),
        ("grace = \"non\"", 4, "`none`"),
        ("restart = \"on_failure\"", 4, "did you mean `on-failure`?"),
        ("send = [\"TREM@1s\"]", 4, "did you mean `TERM`?"),
        ("send = [\n  \"HUP@1s\",\n  \"TERM@redy\",\n]", 6, "did you mean `ready`?"),
        ("send = [\"TERM@200mss\"]", 4, "did you mean `200ms`?"),
        ("send = \"TERM@1s\"", 4, "expected a list"),
        ("drain-fuel = \"12\"", 4, "without quotes"),
        ("name = \"\"", 1, "`name` is empty"),
        ("seed = 1", 4, "`seed` belongs above the first table"),
        ("env = { A = \"b\" }", 4, "as in `env = [\"A=b\"]`"),
        ("[expect]\nstdout = \"\"", 5, "belongs in a `[guest.expect]` table"),
        ("depth = 3", 4, "belongs in a `[fuzz]` table"),
        ("[[clients]]", 4, "did you mean `client`?"),
        ("[[client]]\nconect = 80", 5, "did you mean `connect`?"),
        ("[[client]]\nconnect = 80", 4, "it has no request"),
        ("[[server]]\nlisten = 80\nhttp = 99", 4, "a status from 200"),
        ("[[guest]]\nname = \"other\"", 4, "needs a `path`"),
        ("max-grace = \"1s\"", 1, "is less than grace"),
        ("grace = \"1s", 4, "string"),
    ];
    for (mistake, line, advice) in cases {
        let text = format!("{GOOD}{mistake}\n");
        let [ran, windows] = [&text, &as_on_windows(&text)].map(|text| play(&written(text), "--sim"));
        assert_eq!((ran.status(), ran.stdout.as_str(), ran.events.len()), (125, "", 0), "{ran:#?}");
        let place = format!("error: plan/run.toml:{line}: ");
        assert!(ran.stderr.starts_with(&place) && ran.stderr.contains(advice), "{mistake}: {}", ran.stderr);
        assert_eq!(windows.stderr, ran.stderr);
    }
}

#[test]
fn a_guest_setting_outside_its_table_is_told_where_it_goes() {
    for (text, advice) in [("grace = \"1s\"", "belongs in a `[[guest]]` table"), ("[guest]", "`[[guest]]`")] {
        let ran = play(&written(text), "");
        assert!(ran.stderr.contains("run.toml:1: ") && ran.stderr.contains(advice), "{}", ran.stderr);
    }
}

#[test]
fn a_file_saved_on_windows_is_the_same_scenario() {
    let text = format!("{GOOD}[[client]]\nconnect = 80\nraw = '''\none\ntwo\n'''\n");
    let load = |text: &str| Scenario::load(written(text).path().join("plan/run.toml")).unwrap();
    assert_eq!(load(&as_on_windows(&text)), load(&text));
    for ran in WORLDS.iter().map(|world| play(&written(&as_on_windows(GOOD)), world)) {
        assert_eq!((ran.status(), ran.stdout.as_str(), ran.stderr.as_str()), (0, "ran\n", ""));
    }
}

#[test]
fn what_needs_the_simulator_is_refused_without_it() {
    for trigger in ["POWER@1s", "EIO@1s", "NOMEM@1s", "FREEZE:1s@1s", "TERM@call:3"] {
        let ran = play(&written(&format!("{GOOD}send = [\"{trigger}\"]")), "");
        assert!(ran.status() == 125 && ran.stdout.is_empty() && ran.stderr.contains("add --sim"), "{ran:#?}");
    }
}

#[test]
fn the_schema_and_the_manual_name_every_key() {
    let schema: serde_json::Value =
        serde_json::from_slice(&winddown().arg("schema").output().unwrap().stdout).unwrap();
    let manual = [
        include_str!("../../docs/reference/scenarios.md"),
        include_str!("../../docs/reference/peers.md"),
        include_str!("../../docs/reference/testing.md"),
    ]
    .concat();
    let tables = ["Guest", "Client", "Server", "OfRun", "OfGuest"].map(|table| &schema["$defs"][table]);
    for table in tables.into_iter().chain([&schema]) {
        assert_eq!(table["additionalProperties"], false);
        for key in table["properties"].as_object().unwrap().keys() {
            let is_explained =
                [format!("`{key}`"), format!("`[[{key}]]`")].iter().any(|key| manual.contains(key));
            assert!(is_explained, "the manual lacks `{key}`");
        }
    }
}
