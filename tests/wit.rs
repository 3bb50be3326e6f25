//! `winddown wit`.

use std::fs;

use crate::support::{assert_refused, file, winddown};

#[test]
fn the_package_resolves_with_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    let target = folder.path().join("new/wit");
    assert!(winddown().arg("wit").arg(&target).status().unwrap().success());

    let mut resolve = wit_parser::Resolve::default();
    let (package, _) = resolve.push_dir(&target).unwrap();
    let package = &resolve.packages[package];
    assert_eq!(package.name.to_string(), "winddown:lifecycle@0.1.0");
    assert!(["signals", "process", "work"].iter().all(|name| package.interfaces.contains_key(*name)));
}

#[test]
fn an_edited_file_is_replaced_only_by_force() {
    let folder = tempfile::tempdir().unwrap();
    let succeeds =
        |flags: &[&str]| winddown().arg("wit").arg(folder.path()).args(flags).status().unwrap().success();
    assert!(succeeds(&[]) && succeeds(&[]));

    let edited = folder.path().join("lifecycle.wit");
    fs::write(&edited, "mine").unwrap();
    assert_refused(winddown().arg("wit").arg(folder.path()), &["lifecycle.wit", "--force"]);
    assert_eq!(fs::read_to_string(&edited).unwrap(), "mine");
    assert!(succeeds(&["--force"]));
    assert_eq!(fs::read_to_string(&edited).unwrap(), include_str!("../wit/lifecycle.wit"));
}

#[test]
fn a_folder_that_cannot_be_made_is_refused() {
    let obstacle = file("");
    assert_refused(winddown().arg("wit").arg(&obstacle), &["cannot write", "choose another folder"]);
}
