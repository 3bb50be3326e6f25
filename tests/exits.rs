//! Exit codes, traps, and modules that have to be adapted.

use winddown::record::Cause;

use crate::support::{
    WORLDS, adapted_steps, assert_refused, command_for, file, guest, in_each_world, record,
};

#[test]
fn exit_codes_arrive_intact_and_without_comment() {
    let adapted = adapted_steps();
    for guest in [&*guest("steps.wat"), &adapted, &guest("probe")] {
        for code in [0, 3, 130, 255] {
            for world in WORLDS {
                let ran = record(&mut command_for(guest, &format!("say=bye exit={code} {world}")));
                assert_eq!(ran.expect(code.into(), "bye\n").ending().cause, Cause::Exit { code });
                assert_eq!(ran.stderr, "");
            }
        }
    }
}

#[test]
fn an_unmodified_component_succeeds_or_fails() {
    for (step, status) in [("", 0), ("no-such-step", 1)] {
        for ran in in_each_world(&format!("plain {step}")) {
            ran.expect(status, "");
        }
    }
}

#[test]
fn a_trap_shows_the_authors_frames() {
    for ran in in_each_world("plain panic=oops") {
        ran.expect(134, "").says("oops").says("trapped").says("plain_step (guests/fixtures/src/lib.rs:");
    }
    for ran in in_each_world("steps.wat unknown") {
        ran.expect(134, "").says("unreachable").says("at step\n").says("at main\n");
    }
}

#[test]
fn a_stack_overflow_is_a_trap() {
    let endless = file(r#"(module (func $deeper (export "_start") (call $deeper)))"#);
    for world in WORLDS {
        record(&mut command_for(&endless, world)).expect(134, "").says("call stack exhausted");
    }
}

#[test]
fn an_adapted_module_keeps_its_heap_and_its_exit_code() {
    for ran in in_each_world("allocating-module --send TERM@ready --grace none") {
        ran.expect(143, &format!("before the heap\n{}\nintact\n", ".".repeat(256)));
        assert_eq!(ran.ending().cause, Cause::Exit { code: 143 });
    }
}

#[test]
fn a_module_whose_allocator_could_overwrite_the_adapter_is_refused() {
    let module = file(
        r#"(module
            (import "wasi_snapshot_preview1" "sched_yield" (func (result i32)))
            (import "winddown:lifecycle/process@0.1.0" "ready" (func))
            (memory (export "memory") 1)
            (func (export "_start") (drop (memory.grow (i32.const 1)))))"#,
    );
    assert_refused(&mut command_for(&module, ""), &["cannot be adapted", "cabi_realloc", "wit-bindgen"]);
}

#[test]
fn a_module_that_misdeclares_the_interface_is_refused() {
    for import in [r#""ready" (func (param i64))"#, r#""no-such-function" (func)"#] {
        let module = file(format!(
            r#"(module
                (import "winddown:lifecycle/process@0.1.0" {import})
                (memory (export "memory") 1)
                (func (export "_start")))"#
        ));
        assert_refused(&mut command_for(&module, ""), &["cannot be adapted", "winddown wit"]);
    }
}
