//! Granted folders: copied in, limited, shared and exported.

use std::fs;
use std::path::Path;

use tempfile::TempDir;
use winddown::scenario::{Guest, Scenario};

use super::{play, simulator, with_data};
use crate::support::{Ran, command, record};

/// A folder that holds `data/old` and `data/inner/`.
fn workplace() -> TempDir {
    let top = tempfile::tempdir().unwrap();
    fs::create_dir_all(top.path().join("data/inner")).unwrap();
    fs::write(top.path().join("data/old"), "first").unwrap();
    top
}

fn run_in(folder: &TempDir, line: &str) -> Ran {
    record(command(line).arg("--sim").current_dir(folder))
}

fn names(folder: &Path) -> Vec<String> {
    let entries =
        fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<_> = entries.collect();
    names.sort();
    names
}

#[test]
fn changes_reach_the_export_and_never_the_host_folder() {
    let top = workplace();
    let ran = run_in(&top, "plain read=/d/old remove=/d/old write=/d/new --dir data::/d --export-disk out");
    assert_eq!((ran.status(), ran.stdout.as_str()), (0, "first\n"), "{ran:#?}");
    assert_eq!(names(&top.path().join("data")), ["inner", "old"]);
    assert_eq!(names(&top.path().join("out/data")), ["inner", "new"]);
    assert_eq!(fs::read_to_string(top.path().join("out/data/new")).unwrap(), "written");
}

#[test]
fn an_export_never_overwrites() {
    let top = workplace();
    let ran = run_in(&top, "plain say=ran --dir data --export-disk data");
    assert_eq!((ran.status(), ran.stdout.as_str()), (125, ""));
    assert!(ran.stderr.contains("not an empty folder"), "{ran:#?}");
}

#[test]
fn the_disk_has_a_size_limit() {
    let top = workplace();
    let writes: String = (0..20).map(|number| format!(" write=data/{number}")).collect();
    let ran = run_in(&top, &format!("plain --dir data --max-disk 4KiB{writes}"));
    assert!(ran.status() == 1 && ran.stderr.contains("StorageFull"), "{ran:#?}");

    let ran = run_in(&top, "plain --dir data --max-disk 300");
    assert!(ran.status() == 125 && ran.stderr.contains("--max-disk"), "{ran:#?}");
}

#[test]
fn guests_share_folders_that_overlap_on_the_host() {
    let top = workplace();
    let guest = |name: &str, line, folder| Guest {
        name: Some(name.into()),
        ..with_data(line, top.path().join(folder))
    };
    let guests = vec![
        guest("inner", "plain await-file=data/a read=data/a write=data/b", "data/inner"),
        guest("outer", "plain sleep=20 write=data/inner/a", "data"),
        guest("same", "plain await-file=data/inner/b read=data/inner/b", "data/inner/.."),
    ];
    let simulator = simulator(Scenario { guests, ..Scenario::default() });
    let (played, exported) = (play(&simulator, ""), tempfile::tempdir().unwrap());
    simulator.export(&played.execution.disk, exported.path()).unwrap();
    assert_eq!(
        (played.stdout().as_str(), exported.path().read_dir().unwrap().count()),
        ("written\nwritten\n", 1)
    );
}

#[test]
fn a_path_that_was_not_granted_is_answered_with_the_flag_that_works() {
    let top = workplace();
    for (path, grant) in [("/srv/app/old", "/srv/app"), ("state/old", "/state"), ("old", "/")] {
        let ran = run_in(&top, &format!("plain read={path}"));
        assert!(ran.status() == 1 && ran.stderr.ends_with(&format!("--dir FOLDER::{grant}\n")), "{ran:#?}");
        assert_eq!(run_in(&top, &format!("plain read={path} --dir data::{grant}")).stdout, "first\n");
    }
}

#[test]
fn another_failure_brings_no_advice_about_folders() {
    let top = workplace();
    for line in
        ["plain panic=oops", "plain read=data/missing --dir data", "plain write=data/f --read-only-dir data"]
    {
        let ran = run_in(&top, line);
        assert!(ran.status() != 0 && !ran.stderr.contains("--dir"), "{ran:#?}");
    }
}
