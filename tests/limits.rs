//! Limits on memory, handles and the guest's file.

use winddown::record::{Cause, Kind, Limit, Trap};

use crate::support::{Ran, WORLDS, assert_refused, command, command_for, file, in_each_world, record};

#[track_caller]
fn assert_trapped_at(ran: &Ran, expected: Limit) {
    let cause = &ran.expect(134, "").ending().cause;
    assert!(matches!(cause, Cause::Trap(Trap { limit: Some(limit), .. }) if *limit == expected), "{cause:?}");
}

#[test]
fn a_trap_names_the_memory_limit_that_led_to_it() {
    for (line, bytes, flag) in
        [("allocate=64 --max-memory 32MiB", 32 << 20, "32MiB"), ("allocate=1100", 1 << 30, "1GiB")]
    {
        for ran in in_each_world(&format!("plain {line}")) {
            assert_trapped_at(
                ran.says(&format!("It had reached --max-memory {flag}")),
                Limit::MaxMemory(bytes),
            );
        }
    }
    for ran in in_each_world("plain allocate=16 --max-memory 32MiB") {
        ran.expect(0, "");
    }
}

#[test]
fn memories_and_tables_count_together() {
    // Each is 640 KiB.
    let module = file(r#"(module (memory 10) (memory 10) (table 81920 funcref) (func (export "_start")))"#);
    for world in WORLDS {
        record(&mut command_for(&module, &format!("--max-memory 1920KiB {world}"))).expect(0, "");
        let ran = record(&mut command_for(&module, &format!("--max-memory 1919KiB {world}")));
        assert_trapped_at(&ran, Limit::MaxMemory(1919 << 10));
    }
}

#[test]
fn a_guest_can_live_with_a_refused_growth() {
    let module = file(
        r#"(module (memory 1) (func (export "_start")
            (if (i32.ne (memory.grow (i32.const 100)) (i32.const -1)) (then unreachable))
            (if (i32.ne (memory.grow (i32.const 1)) (i32.const 1)) (then unreachable))))"#,
    );
    for world in WORLDS {
        let ran = record(&mut command_for(&module, &format!("--max-memory 1MiB {world}")));
        assert!(ran.expect(0, "").has(&Kind::Limit(Limit::MaxMemory(1 << 20))));
    }
}

#[test]
fn a_table_that_meets_its_own_maximum_meets_no_limit() {
    let module = file(
        r#"(module (table 1 10 funcref) (func (export "_start")
            (drop (table.grow (ref.null func) (i32.const 2000000)))))"#,
    );
    for world in WORLDS {
        let ran = record(&mut command_for(&module, world));
        assert!(!ran.expect(0, "").events.iter().any(|event| matches!(event.kind, Kind::Limit(_))));
    }
}

#[test]
fn a_trap_names_the_handle_limit_that_led_to_it() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a"), "").unwrap();
    for world in WORLDS {
        for (guest, step) in
            [("probe", "timers=1 "), ("probe", "task=a "), ("probe", "hold=a "), ("steps.wat", "hold=a ")]
        {
            let line = format!("{guest} {} --max-handles 20 --dir .::/ {world}", step.repeat(30));
            let ran = record(command(&line).current_dir(&folder));
            assert_trapped_at(ran.says("--max-handles 20"), Limit::MaxHandles(20));
        }
    }
}

#[test]
fn handles_that_are_closed_do_not_count() {
    for ran in in_each_world("probe churn=100 --max-handles 20") {
        ran.expect(0, "");
    }
}

#[test]
fn a_guest_that_is_too_large_is_refused() {
    assert_refused(&mut command("plain --max-guest-size 64KiB"), &["larger than 64KiB", "--max-guest-size"]);
    #[cfg(unix)]
    assert_refused(&mut command_for("/dev/zero".as_ref(), "--max-guest-size 1MiB"), &["larger than 1MiB"]);
}
