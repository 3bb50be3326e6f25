//! Guests that take all they can, under a host whose memory, time and descriptors are capped.

mod escapes;
mod floods;
mod hoards;

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use tempfile::TempDir;
use winddown::record::{Cause, Limit, Trap};

use crate::support::{Ran, cache, guest, record};

/// Past any of these the kernel ends the host or fails its calls, and so the test.
const CAPS: &str = "ulimit -d 400000 && ulimit -t 120 && ulimit -n 256";

/// A working folder with an empty `data`, which guests are granted as `/`.
struct Pen(TempDir);

impl Pen {
    fn new() -> Self {
        let pen = Self(tempfile::tempdir().unwrap());
        fs::create_dir(pen.path().join("data")).unwrap();
        for name in ["unruly", "probe"] {
            std::os::unix::fs::symlink(guest(name), pen.path().join(name)).unwrap();
        }
        pen
    }

    /// With the file `guest`, which holds `text`.
    fn with(text: &str) -> Self {
        let pen = Self::new();
        fs::write(pen.path().join("guest"), text).unwrap();
        pen
    }

    fn path(&self) -> &Path {
        self.0.path()
    }

    /// The capped binary, with a whole command line that is split at spaces.
    fn command(&self, line: &str) -> Command {
        let mut command = Command::new("sh");
        command.args(["-c", &format!("{CAPS} && exec \"$0\" \"$@\""), env!("CARGO_BIN_EXE_winddown")]);
        command.args(line.split_whitespace()).current_dir(self.path()).stdin(Stdio::null());
        // What compiling takes on a machine with many cores is not under test.
        command.env("WINDDOWN_CACHE_DIR", cache()).env("RAYON_NUM_THREADS", "2");
        command
    }

    fn run(&self, line: &str) -> Ran {
        record(&mut self.command(&format!("run {line} --dir data::/")))
    }

    /// For a guest whose output and record would be too large to keep.
    fn run_unseen(&self, line: &str) -> Ran {
        Ran::unrecorded(
            self.command(&format!("{line} --dir data::/")).stdout(Stdio::null()).output().unwrap(),
        )
    }
}

/// A preview 1 module with 16 MiB of memory, whose `_start` is `body`.
fn module(body: &str) -> String {
    let imports = [
        ("fd_filestat_set_size", "i32 i64"),
        ("fd_write", "i32 i32 i32 i32"),
        ("path_open", "i32 i32 i32 i32 i32 i64 i64 i32 i32"),
        ("poll_oneoff", "i32 i32 i32 i32"),
        ("random_get", "i32 i32"),
    ];
    let import = |(name, types)| {
        format!(r#"(import "wasi_snapshot_preview1" "{name}" (func ${name} (param {types}) (result i32)))"#)
    };
    format!(
        r#"(module {}
            (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
            (memory (export "memory") 256)
            (data (i32.const 16) "file")
            ;; Opens `file` to write, and stores its descriptor at 0.
            (func $create (result i32)
              (call $path_open (i32.const 3) (i32.const 0) (i32.const 16) (i32.const 4)
                (i32.const 1) (i64.const 64) (i64.const 0) (i32.const 0) (i32.const 0)))
            (func $start (export "_start") {body}))"#,
        imports.map(import).concat()
    )
}

#[track_caller]
fn trap(ran: &Ran) -> &Trap {
    match &ran.expect(134, "").ending().cause {
        Cause::Trap(trap) => trap,
        _ => panic!("it did not trap: {ran:#?}"),
    }
}

#[track_caller]
fn assert_trapped_at(ran: &Ran, limit: Limit) {
    assert_eq!(trap(ran).limit, Some(limit), "{}", ran.stderr);
}
