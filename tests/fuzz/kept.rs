//! Finding files, through `replay` and `test`.

use std::fs;

use winddown::fuzz::{Kept, Options};

use super::{BUGS, PLENTY, Project, TORN, campaign, fixture, loader, scenario};
use crate::support::{assert_refused, events, winddown};

#[test]
fn every_finding_replays_identically() {
    let folder = tempfile::tempdir().unwrap();
    for (script, faults) in
        BUGS.map(|(script, _)| (script, "")).into_iter().chain([(BUGS[0].0, "power"), (BUGS[0].0, "io")])
    {
        let scenario = scenario(script, faults);
        let found = campaign(&scenario).findings.remove(0);
        let file = Kept::new(&found, &scenario).unwrap().save(folder.path()).unwrap();
        let replayed = Kept::load(&file).unwrap().replay(&loader(), &Options::executions(PLENTY)).unwrap();
        assert!(replayed.changed.is_empty() && replayed.search.is_none(), "{replayed:#?}");
        let again = replayed.finding.unwrap();
        assert_eq!((again.render(), again.disk.fingerprint()), (found.render(), found.disk.fingerprint()));
        assert_eq!(again.events, found.events);
    }
}

#[test]
fn a_kill_finding_fails_in_the_real_world_on_its_exported_disk() {
    let project = Project::new();
    let script = "plain remove=data/a append=data/a";
    let file = project.find(&format!("{script} --faults kill"));
    assert_eq!(project.run(&format!("replay {file} --export-disk left")).status(), 1);
    project.run(&format!("run {script} --dir left/data::data")).expect(1, "").says("NotFound");

    let file = project.find("plain read=data/a write=data/a --faults kill");
    assert_eq!(project.run(&format!("replay {file} --export-disk torn")).status(), 1);
    project.run("run plain read=data/a --dir torn/data::data").expect(0, "\n");
    project.run(&format!("run {script} --dir data")).expect(0, "");
}

#[test]
fn a_rebuilt_guest_fails_until_it_is_fixed() {
    let project = Project::new();
    let file = project.find("save.wat --faults kill");
    let check = |status, words: &[&str]| {
        let ran = project.run(&format!("replay {file}"));
        assert!(words.iter().all(|word| ran.stdout.contains(word)), "{ran:#?}");
        assert_eq!([ran.status(), project.run("test findings").status()], [status; 2], "{ran:#?}");
    };
    check(1, &["torn-file: data/a is empty", "KILL@call:3"]);
    project.edit("save.wat", "$dawdles i32 (i32.const 0)", "$dawdles i32 (i32.const 1)");
    check(1, &["Changed since it was found: the guest save.", "a new search does", "KILL@call:6"]);
    project.edit("save.wat", "$writes_aside i32 (i32.const 0)", "$writes_aside i32 (i32.const 1)");
    check(0, &["The torn-file is gone", "tried all that could have shown it"]);
}

#[test]
fn a_guest_that_no_longer_works_does_not_pass_for_fixed() {
    let project = Project::new();
    let file = project.find(&format!("{TORN} --faults kill"));
    fs::remove_file(project.path("data/a")).unwrap();
    for line in [format!("replay {file}"), "test findings".into()] {
        let ran = project.run(&line);
        assert!(ran.status() == 1 && ran.stdout.contains("Inconclusive"), "{ran:#?}");
        assert!(ran.stdout.contains("read=data/a failed: NotFound"), "{ran:#?}");
    }
}

#[test]
fn an_allowed_finding_replays_and_fails_no_test() {
    let project = Project::new();
    let (_, json) = project.fuzz(&format!("{TORN} --faults kill --allow torn-file"));
    let ran = project.run("test findings");
    assert!(ran.status() == 0 && ran.stdout.contains("its campaign allowed it"), "{ran:#?}");
    assert_eq!(project.run(&format!("replay {}", json["findings"][0]["file"].as_str().unwrap())).status(), 1);
}

#[test]
fn a_replay_shows_output_a_line_at_a_time() {
    let project = Project::new();
    let file = project.find("plain remove=data/a append=data/a --faults kill");
    let ran = project.run(&format!("replay {file}"));
    assert!(ran.stdout.contains("stderr: remove=data/a failed: NotFound\n"), "{ran:#?}");
}

#[test]
fn a_finding_holds_no_path_of_its_machine_and_can_be_moved() {
    let (project, checkout) = (Project::new(), Project::new());
    let text = fs::read_to_string(project.path(&project.find("save.wat"))).unwrap();
    assert!(!text.contains(project.0.path().file_name().unwrap().to_str().unwrap()), "{text}");
    drop(project);

    for folder in ["findings", "tests/kept/old"] {
        fs::create_dir_all(checkout.path(folder)).unwrap();
        let file = checkout.path(folder).join("renamed.finding.json");
        fs::write(&file, &text).unwrap();
        assert_eq!(checkout.run(&format!("test {folder}")).status(), 1);
        assert_eq!(winddown().arg("replay").arg(file).output().unwrap().status.code(), Some(1));
    }
}

#[test]
fn shards_that_find_one_bug_write_one_file() {
    let project = Project::new();
    for shard in ["1/2", "2/2"] {
        project.find(&format!("save.wat --shard {shard}"));
    }
    assert_eq!(project.path("findings").read_dir().unwrap().count(), 1);
}

#[test]
fn damaged_foreign_and_newer_files_are_refused() {
    let project = Project::new();
    let good = fs::read_to_string(project.path(&project.find("save.wat --faults kill"))).unwrap();
    let changed = |from, to| good.replace(from, to).into_bytes();
    for (contents, words) in [
        (Vec::new(), "not a winddown finding"),
        (good.as_bytes()[..good.len() / 2].into(), "not a winddown finding"),
        (b"\xff\xfe\0".into(), "not a winddown finding"),
        (b"[1, 2]".into(), "not a winddown finding"),
        (fs::read(fixture("version-1.jsonl")).unwrap(), "not a winddown finding"),
        (changed("KILL@call:3", "KILL@soon"), "not a winddown finding"),
        (changed("\"guest\": 0", "\"guest\": \"0\""), "at line 11"),
        (changed("\"guest\": 0", "\"guest\": 7"), "does not fit its guests"),
        (changed("\"version\": 1", "\"version\": 2"), "upgrade winddown"),
        (changed("../save.wat", "../gone.wat"), "gone.wat"),
    ] {
        fs::write(project.path("findings/bad.finding.json"), contents).unwrap();
        assert_refused(&mut project.command("replay findings/bad.finding.json"), &[words]);
        assert_eq!(project.run("test findings/bad.finding.json").status(), 125);
    }
    assert_refused(&mut project.command("replay missing.json"), &["cannot replay missing.json"]);
}

#[test]
fn files_of_version_1_still_open() {
    let record = tempfile::NamedTempFile::new().unwrap();
    let mut replay = winddown();
    let output =
        replay.arg("replay").arg(fixture("version-1.finding.json")).arg("--record").arg(record.path());
    assert_eq!(output.output().unwrap().status.code(), Some(1));

    let [old, new] = [&fixture("version-1.jsonl"), record.path()].map(events);
    let lines = fs::read_to_string(fixture("version-1.jsonl")).unwrap().lines().count();
    assert!(old.len() == lines - 1 && !new.is_empty(), "{old:#?}");
    assert!(winddown().arg("report").arg(fixture("version-1.jsonl")).output().unwrap().status.success());
}
