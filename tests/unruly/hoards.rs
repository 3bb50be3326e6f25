//! Guests that keep all they get.

use std::fs;

use winddown::record::{Kind, Limit};

use super::{Pen, assert_trapped_at, module, trap};
use crate::support::{Ran, WORLDS};

const BUFFERS: Limit = Limit::Buffers(64 << 20);
/// Three quarters of what the host may open.
const DESCRIPTORS: Kind = Kind::Limit(Limit::Descriptors(192));

#[test]
fn handles_of_every_kind_meet_their_limit() {
    for world in WORLDS {
        for what in ["timers", "listeners", "tasks"] {
            let ran = Pen::new().run(&format!("unruly hoard={what} --max-handles 2000 {world}"));
            assert_trapped_at(&ran, Limit::MaxHandles(2000));
        }
    }
    assert_trapped_at(
        &Pen::new().run("unruly hoard=files --max-handles 2000 --sim"),
        Limit::MaxHandles(2000),
    );
}

/// Wasmtime has a count of its own, with the same default, in which a handle that is polled counts twice.
#[test]
fn the_limit_on_handles_is_the_one_that_was_set() {
    assert_trapped_at(&Pen::new().run("unruly hoard=listeners --sim"), Limit::MaxHandles(100_000));
    Pen::new().run("unruly poll=55000 --max-handles 120000 --sim").expect(0, "");
}

#[test]
fn a_components_own_resources_are_limited_too() {
    let pen = Pen::with(
        r#"(component
            (type $thing (resource (rep i32)))
            (core func $new (canon resource.new $thing))
            (core module $main
              (import "" "new" (func $new (param i32) (result i32)))
              (func (export "hoard") (loop $again (drop (call $new (i32.const 0))) (br $again))))
            (core instance $main (instantiate $main (with "" (instance (export "new" (func $new))))))
            (func (export "hoard") (canon lift (core func $main "hoard"))))"#,
    );
    for world in WORLDS {
        assert_trapped_at(
            &pen.run(&format!("guest --invoke hoard() --max-handles 50 {world}")),
            Limit::MaxHandles(50),
        );
    }
}

#[test]
fn one_poll_cannot_take_more_than_the_handles_allow() {
    let pen = Pen::with(&module(
        "(drop (call $poll_oneoff (i32.const 64) (i32.const 8000000) (i32.const 100000) (i32.const 0)))",
    ));
    for world in WORLDS {
        assert_trapped_at(&pen.run(&format!("guest --max-handles 1000 {world}")), Limit::MaxHandles(1000));
    }
}

#[test]
fn what_the_host_buffers_for_handles_is_limited() {
    let pen = Pen::new();
    (0..200).for_each(|number| fs::write(pen.path().join(format!("data/{number:0200}")), "").unwrap());
    for world in WORLDS {
        for what in ["fields", "bodies", "listings"] {
            let ran = pen.run(&format!("unruly hoard={what} --max-memory 16MiB {world}"));
            assert_trapped_at(ran.says("64MiB of buffers"), BUFFERS);
        }
        pen.run(&format!("unruly request=2000 {world}")).expect(0, "Err(()) Err(())\n");
        pen.run(&format!("unruly request=20 {world}")).expect(0, "Ok(()) Ok(())\n");
    }
    // Only in a pool does a file's stream have a buffer.
    assert_trapped_at(&pen.run("unruly hoard=streams --max-memory 16MiB"), Limit::MaxHandles(100_000));
    let ran = pen.run_unseen("run unruly hoard=output --max-memory 16MiB");
    ran.expect(134, "").says("64MiB of buffers");
}

#[test]
fn a_guest_cannot_take_the_hosts_last_descriptors() {
    for what in ["files", "sockets"] {
        let ran = Pen::new().run(&format!("unruly hoard={what}"));
        assert!(ran.expect(0, "refused\n").says("192 files and sockets").has(&DESCRIPTORS));
    }
    let pen = Pen::with(&module(
        "(loop $again (br_if $again (i32.eqz (call $create)))) (call $exit (call $create))",
    ));
    const EMFILE: i32 = 33;
    assert!(pen.run("guest").expect(EMFILE, "").has(&DESCRIPTORS));
}

#[test]
fn another_guest_starts_and_works_beside_one_that_has_every_descriptor() {
    let pen = Pen::new();
    let scenario = r#"
        [[guest]]
        path = "unruly"
        args = ["hoard=files", "await-file=done"]
        dir = ["data::/"]

        [[guest]]
        path = "probe"
        args = ["write=done", "read=done"]
        dir = ["data::/"]
        after = ["unruly"]"#;
    fs::write(pen.path().join("both.toml"), scenario).unwrap();
    crate::support::record(&mut pen.command("run both.toml")).expect(0, "refused\nwritten\n");
}

#[test]
fn memories_tables_and_instances_are_counted() {
    let many = |count, item: &str| format!(r#"(module {} (func (export "_start")))"#, item.repeat(count));
    let instances = format!(
        r#"(component (core module $empty) (component $eleven {}) {}
            (core module $main (func (export "go"))) (core instance $main (instantiate $main))
            (func (export "go") (canon lift (core func $main "go"))))"#,
        "(alias outer 1 0 (core module))".to_owned() + &"(core instance (instantiate 0))".repeat(11),
        "(instance (instantiate $eleven))".repeat(100),
    );
    for world in WORLDS {
        Pen::with(&many(64, "(memory 0)")).run(&format!("guest {world}")).expect(0, "");
        let ran = Pen::with(&many(65, "(memory 0)")).run(&format!("guest {world}"));
        assert!(trap(&ran).message.contains("memory count too high"), "{}", ran.stderr);
        let ran = Pen::with(&instances).run(&format!("guest --invoke go() {world}"));
        assert!(trap(&ran).message.contains("instance count too high"), "{}", ran.stderr);
        let ran = Pen::with(&many(1, "(table 2000000 funcref)")).run(&format!("guest {world}"));
        assert_trapped_at(&ran, Limit::TableElements(1 << 20));
        let ran = Pen::with(&many(1, "(memory i64 16777216)")).run(&format!("guest {world}"));
        assert_trapped_at(&ran, Limit::MaxMemory(1 << 30));
    }
}

/// The fuzzer takes memories from a pool, which it sizes by reading the file.
#[test]
fn a_module_that_is_instantiated_many_times_can_be_fuzzed() {
    let guest = crate::support::file(format!(
        r#"(component (core module $part (memory 1) (func (export "go"))) {}
            (func (export "go") (canon lift (core func 0 "go"))))"#,
        "(core instance (instantiate $part))".repeat(30)
    ));
    let mut command = crate::support::winddown();
    let output = command.arg("fuzz").arg(&guest).args(["--invoke", "go()", "--jobs", "1"]).output();
    let ran = Ran::unrecorded(output.unwrap());
    assert!(ran.status() == 0 && !ran.stdout.contains("status 134"), "{ran:#?}");
}

#[test]
fn garbage_collected_objects_count_as_memory() {
    let pen = Pen::with(
        r#"(module (type $bytes (array i8)) (type $link (struct (field anyref) (field anyref)))
            (func (export "_start") (local $chain anyref)
              (loop $again
                (local.set $chain (struct.new $link (local.get $chain) (array.new_default $bytes (i32.const 100000))))
                (br $again))))"#,
    );
    for world in WORLDS {
        assert_trapped_at(&pen.run(&format!("guest --max-memory 8MiB {world}")), Limit::MaxMemory(8 << 20));
    }
}

#[test]
fn deep_recursion_traps_with_a_short_backtrace() {
    let pen = Pen::with(&module("(call $start)"));
    for world in WORLDS {
        for guest in ["guest", "unruly recurse"] {
            let ran = pen.run(&format!("{guest} {world}"));
            assert_eq!(trap(&ran).message, "call stack exhausted");
            assert!(ran.stderr.lines().count() < 100, "{}", ran.stderr);
        }
    }
    let output = pen.command("fuzz guest --executions 10").output().unwrap();
    assert!(
        output.status.code() == Some(1) && format!("{output:?}").contains("call stack exhausted"),
        "{output:?}"
    );
}

#[test]
fn a_short_name_in_a_backtrace_is_not_taken_for_a_mangled_one() {
    Pen::with(r#"(module (func $f (export "_start") (call $f)))"#).run("guest").says("at f\n");
}

#[test]
fn a_sparse_terabyte_costs_nothing() {
    const ENOSPC: i32 = 51;
    let pen = Pen::with(&module(
        "(drop (call $create))
         (call $exit (call $fd_filestat_set_size (i32.load (i32.const 0)) (i64.const 0x10000000000)))",
    ));
    pen.run("guest --sim").expect(ENOSPC, "");
    pen.run("unruly terabyte=file --sim").expect(1, "").says("StorageFull");
    pen.run("guest").expect(0, "");
    pen.run("unruly terabyte=file").expect(0, "");

    // The folder now holds one.
    pen.run_unseen("run guest --sim").expect(125, "").says("--max-disk");
    pen.run_unseen("fuzz guest").expect(125, "").says("--max-disk");
    pen.run_unseen("run guest --stdin data/file").expect(125, "").says("larger than 1GiB");
    pen.run_unseen("run data/file").expect(125, "").says("--max-guest-size");
}

/// Each growth is within `--max-memory`, and past what the system allows the host.
#[test]
#[cfg(target_os = "linux")]
fn memory_that_the_system_refuses_is_not_charged_to_the_guest() {
    let refused = "(if (i32.ne (memory.grow (i32.const 12000)) (i32.const -1)) (then unreachable))";
    let pen = Pen::with(&format!(r#"(module (memory 1) (func (export "_start") {refused} {refused}))"#));
    for world in WORLDS {
        let ran = pen.run(&format!("guest {world}"));
        assert!(!ran.expect(0, "").events.iter().any(|event| matches!(event.kind, Kind::Limit(_))));
    }
}
