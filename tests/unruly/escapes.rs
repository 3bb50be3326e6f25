//! Paths and links that leave the granted folder, for another of the test's own.

use std::fs;
use std::os::unix::fs::symlink;

use super::Pen;
use crate::support::{WORLDS, guest};

/// Has `outside/secret`, and links to it from within `data`. Returns the paths that lead there.
fn pen() -> (Pen, Vec<String>) {
    let pen = Pen::new();
    let (outside, data) = (pen.path().join("outside"), pen.path().join("data"));
    fs::create_dir(&outside).and_then(|()| fs::create_dir(data.join("inner"))).unwrap();
    fs::write(outside.join("secret"), "secret").unwrap();
    symlink("../outside", data.join("relative")).unwrap();
    symlink(&outside, data.join("absolute")).unwrap();
    symlink("..", data.join("inner/up")).unwrap();
    symlink("circle", data.join("circle")).unwrap();
    let folders =
        ["../outside", "inner/../../outside", "inner/up/../outside", "relative", "absolute", "circle"];
    let folders = folders.into_iter().chain(outside.to_str());
    let paths = folders.flat_map(|folder| ["secret", "new"].map(|name| format!("{folder}/{name}"))).collect();
    (pen, paths)
}

fn assert_untouched(pen: &Pen) {
    assert_eq!(fs::read_dir(pen.path().join("outside")).unwrap().count(), 1);
    assert_eq!(fs::read_to_string(pen.path().join("outside/secret")).unwrap(), "secret");
}

#[test]
fn no_call_of_a_component_leaves_its_folder() {
    for world in WORLDS {
        let (pen, paths) = pen();
        let steps: String = paths.iter().map(|path| format!("escape={path} ")).collect();
        pen.run(&format!("unruly {steps} escape=.. {world}")).expect(0, "");
        assert_untouched(&pen);

        // The same calls work on a path that stays inside.
        fs::write(pen.path().join("data/own"), "").unwrap();
        let ran = pen.run(&format!("unruly escape=inner/up/own {world}"));
        assert_eq!(ran.stdout.lines().count(), 10, "{ran:#?}");
    }
}

#[test]
fn no_path_of_a_module_leaves_its_folder() {
    let (pen, paths) = pen();
    symlink(guest("steps.wat"), pen.path().join("steps")).unwrap();
    for world in WORLDS {
        pen.run(&format!("steps hold=inner/up/inner {world}")).expect(0, "");
        for path in paths.iter().filter(|path| path.ends_with("secret")) {
            pen.run(&format!("steps hold={path} {world}")).expect(1, "");
        }
    }
}

#[test]
fn an_export_follows_no_link() {
    let (pen, _) = pen();
    pen.run("unruly escape=../outside/secret --sim --export-disk left").expect(0, "");
    assert_eq!(fs::read_link(pen.path().join("left/data/relative")).unwrap().to_str(), Some("../outside"));
    assert_untouched(&pen);
}
