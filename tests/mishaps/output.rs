//! Output that cannot be written.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use super::{FUZZ, Project, finish};
use crate::support::Ran;

/// Each prints something, and ends with this status when nobody reads it.
const TALKERS: [(&str, i32); 11] = [
    ("run steps.wat flood", 141),
    ("run steps.wat flood --sim", 141),
    ("test passes.toml", 0),
    ("test passes.toml passes.toml", 141),
    ("test passes.toml 1.finding.json --junit junit.xml", 1),
    (FUZZ, 1),
    ("replay 1.finding.json", 1),
    ("report 1.jsonl", 0),
    ("demo", 0),
    ("demo all", 141),
    ("schema", 0),
];

fn closed_pipe() -> io::PipeWriter {
    io::pipe().unwrap().1
}

/// Runs it with no file allowed to grow past 512 bytes.
fn cramped(project: &Project, line: &str) -> Ran {
    let mut shell = Command::new("sh");
    shell.args(["-c", r#"ulimit -f 1 && exec "$@""#, "sh", env!("CARGO_BIN_EXE_winddown")]);
    finish(shell.args(line.split(' ')).current_dir(project.path(".")))
}

#[test]
fn a_closed_pipe_ends_every_command_quietly() {
    for (line, status) in TALKERS {
        let ran = finish(Project::new().command(line).stdout(closed_pipe()));
        assert_eq!((ran.status(), &*ran.stderr), (status, ""), "{line}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_result_that_could_not_be_written_is_a_failure() {
    // A real guest is told of the error, and decides for itself.
    for (line, _) in &TALKERS[1..] {
        let ran = finish(Project::new().command(line).stdout(fs::File::create("/dev/full").unwrap()));
        assert!(ran.status() == 125 && ran.stderr.contains("No space left"), "{line}: {ran:#?}");
    }
}

#[test]
fn a_file_or_folder_that_does_not_fit_is_not_left_in_part() {
    for line in [
        "wit out",
        "report 1.jsonl --html out/page.html",
        "report 1.jsonl --perfetto out/trace.json",
        "demo mid-save --export out/new",
        "demo mid-save --export out",
    ] {
        let project = Project::new();
        cramped(&project, line).expect(125, "").says("File too large");
        assert_eq!(project.files("out"), [].into(), "{line}");
        assert_eq!(project.run(line).status(), 0, "{line}");

        let whole = project.files("out");
        cramped(&project, line).expect(125, "");
        assert_eq!(project.files("out"), whole, "{line}");
    }
}

#[test]
fn a_cache_entry_that_does_not_fit_is_done_without() {
    let project = Project::new();
    fs::write(project.path("empty.wat"), r#"(module (func (export "_start")))"#).unwrap();
    cramped(&project, "run empty.wat --cache-dir out").expect(0, "");
    assert_eq!(project.files("out"), [].into());
}

#[test]
fn an_earlier_result_does_not_outlast_a_run_that_failed_to_start() {
    for line in [
        "run save.wat --dir data --sim --record out/x",
        "replay 1.finding.json --record out/x",
        &format!("{FUZZ} --html out/x"),
    ] {
        let project = Project::new();
        assert!(project.run(line).status() <= 1 && !project.read("out/x").is_empty());
        fs::remove_file(project.path("save.wat")).unwrap();
        assert_eq!((project.run(line).status(), &*project.read("out/x")), (125, ""), "{line}");
    }
    // Only a record is given up so early, as the two names may have been swapped.
    let project = Project::new();
    project.run("run --record save.wat run.jsonl").expect(125, "");
    assert!(project.read("save.wat").contains("(module"));
}

#[test]
fn a_killed_export_does_not_block_the_next() {
    let project = Project::new();
    fs::create_dir(project.path("out/.winddown-draft-left")).unwrap();
    project.run("run save.wat --sim --dir data --export-disk out").expect(0, "");
    assert_eq!(project.read("out/data/a"), "new");
}

#[test]
fn a_replaced_page_keeps_its_permissions_and_a_link_is_written_through() {
    let project = Project::new();
    fs::write(project.path("out/private"), "").unwrap();
    fs::set_permissions(project.path("out/private"), Permissions::from_mode(0o600)).unwrap();
    symlink("target", project.path("out/link")).unwrap();
    project.run("report 1.jsonl --html out/private --perfetto out/link").expect(0, "");
    assert_eq!(project.path("out/private").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(project.path("out/link").is_symlink() && project.read("out/target").starts_with('{'));
}

#[test]
fn junit_on_a_pipe_is_one_document() {
    let ran = Project::new().run("test passes.toml --junit /dev/stderr");
    assert_eq!((ran.status(), ran.stderr.matches("<?xml").count()), (0, 1), "{ran:#?}");
}

#[test]
fn a_finding_that_its_folder_refuses_is_kept_elsewhere() {
    let project = Project::new();
    let ran = project.run(&format!("{FUZZ} --json --out save.wat/findings"));
    let json: serde_json::Value = serde_json::from_str(&ran.stdout).unwrap();
    let file = json["findings"][0]["file"].as_str().unwrap();
    assert_eq!(ran.says(&format!("so it is in {file} (choose another folder with --out)")).status(), 125);
    assert_eq!(project.run(&format!("replay {file}")).status(), 1);
}

#[test]
fn a_finding_with_nowhere_to_go_is_still_told() {
    let project = Project::new();
    let mut command = project.command(&format!("{FUZZ} --out save.wat/findings"));
    finish(command.env("TMPDIR", "save.wat").stdout(closed_pipe())).expect(125, "").says("KILL@call:3");
}

#[test]
fn a_record_that_is_an_input_and_another_tools_xml_are_left_alone() {
    let project = Project::new();
    project.run("run save.wat --dir data --sim --record out/x").expect(0, "");
    let record = project.read("out/x");
    project
        .run("run save.wat --stdin out/x --record out/x")
        .expect(125, "")
        .says("would overwrite the input");
    assert_eq!(project.read("out/x"), record);

    let pom = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<project/>\n";
    fs::write(project.path("pom.xml"), pom).unwrap();
    project.run("test passes.toml --junit pom.xml").expect(125, "").says("is there already");
    assert_eq!(project.read("pom.xml"), pom);
    (0..2).for_each(|_| assert_eq!(project.run("test passes.toml --junit out/own.xml").status(), 0));
}
