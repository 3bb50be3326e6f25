//! The compile cache saves time, and whatever happens to it, the guest still runs.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use winddown::scenario::Guest;
use winddown::{Compiling, Loader, real};

use crate::support::{Live, command, file, guest, record};

/// Loads `guest`, and says whether it had to be compiled.
fn compiles(cache: &Path, guest: Guest) -> bool {
    let compiled = Arc::new(AtomicBool::new(false));
    let seen = compiled.clone();
    let observer =
        move |step: Compiling<'_>| seen.store(matches!(step, Compiling::Finished), Ordering::Relaxed);
    real::Run::new(&guest.into(), &Loader::default().cache(cache).on_compile(observer)).unwrap();
    compiled.load(Ordering::Relaxed)
}

fn steps() -> Guest {
    Guest::new(guest("steps.wat"))
}

fn entries(cache: &Path) -> Vec<PathBuf> {
    fs::read_dir(cache).unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn assert_runs(cache: &Path, flags: &str) {
    let ran = record(command(&format!("steps.wat say=ran {flags}")).env("WINDDOWN_CACHE_DIR", cache));
    assert_eq!(ran.expect(0, "ran\n").stderr, "");
}

#[test]
fn a_guest_is_compiled_once_for_its_contents_and_engine() {
    let cache = tempfile::tempdir().unwrap();
    let module = file(r#"(module (func (export "_start")))"#);
    assert!(compiles(cache.path(), Guest::new(&module)));
    assert!(!compiles(cache.path(), Guest::new(&module)));
    assert!(compiles(cache.path(), Guest { drain_fuel: Some(1), ..Guest::new(&module) }));
    fs::write(&module, r#"(module (func (export "_start") nop))"#).unwrap();
    assert!(compiles(cache.path(), Guest::new(&module)));
}

#[test]
fn an_adapted_module_is_compiled_once() {
    let (cache, module) = (tempfile::tempdir().unwrap(), crate::support::adapted_steps());
    assert_eq!([(); 2].map(|()| compiles(cache.path(), Guest::new(&module))), [true, false]);
}

#[test]
fn concurrent_runs_leave_one_good_entry() {
    let folder = tempfile::tempdir().unwrap();
    let cache = folder.path().join("not/made/yet");
    let runs = [(); 8].map(|()| {
        let mut command = command("steps.wat say=ran");
        command.env("WINDDOWN_CACHE_DIR", &cache);
        Live::start(command)
    });
    for mut live in runs {
        live.finish().expect(0, "ran\n");
    }
    assert_eq!((entries(&cache).len(), compiles(&cache, steps())), (1, false));
}

#[test]
fn a_damaged_entry_is_replaced() {
    let [cache, other] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    compiles(cache.path(), steps());
    compiles(other.path(), Guest::new(guest("start-module.wat")));
    let entry = &entries(cache.path())[0];
    let (good, anothers) = (fs::read(entry).unwrap(), fs::read(&entries(other.path())[0]).unwrap());
    let mut flipped = good.clone();
    flipped[good.len() / 2] ^= 1;

    for damaged in [&[], &good[..10], &good[..good.len() - 1], &flipped, &anothers] {
        fs::write(entry, damaged).unwrap();
        assert_runs(cache.path(), "");
        assert!(fs::read(entry).unwrap() == good);
    }
}

#[test]
fn a_cache_that_cannot_be_written_is_done_without() {
    // Permissions do not stop root, but nobody can make a folder inside a file.
    let obstacle = file("");
    assert_runs(&obstacle, "");
    assert_runs(&obstacle.join("cache"), "");
}

#[test]
fn no_cache_keeps_nothing() {
    let cache = tempfile::tempdir().unwrap();
    assert_runs(cache.path(), "--no-cache");
    assert!(entries(cache.path()).is_empty());
}

#[cfg(unix)]
#[test]
fn a_folder_that_anyone_can_write_is_neither_read_nor_written() {
    use std::os::unix::fs::PermissionsExt;
    let cache = tempfile::tempdir().unwrap();
    compiles(cache.path(), steps());
    fs::set_permissions(&cache, fs::Permissions::from_mode(0o1777)).unwrap();
    assert!(compiles(cache.path(), steps()));
    assert_runs(cache.path(), "--drain-fuel 1");
    assert_eq!(entries(cache.path()).len(), 1);
}

#[cfg(unix)]
#[test]
fn an_entry_that_others_can_write_is_replaced() {
    use std::os::unix::fs::PermissionsExt;
    let cache = tempfile::tempdir().unwrap();
    compiles(cache.path(), steps());
    fs::set_permissions(&entries(cache.path())[0], fs::Permissions::from_mode(0o660)).unwrap();
    assert_eq!([(); 2].map(|()| compiles(cache.path(), steps())), [true, false]);
}

#[test]
fn a_remembering_loader_reads_a_simulated_guest_once_for_each_way_of_running_it() {
    let (file, loader) =
        (crate::support::file("(module (func (export \"_start\")))"), Loader::default().remembering());
    let guest = Guest::new(&file);
    let loads =
        |guest: &Guest, loader: &Loader| winddown::sim::Simulator::new(&guest.clone().into(), loader).is_ok();
    assert!(loads(&guest, &loader));
    file.close().unwrap();
    assert!(loads(&guest, &loader) && !loads(&guest, &Loader::default()));
    assert!(!loads(&Guest { invoke: vec!["other()".parse().unwrap()], ..guest }, &loader));
}
