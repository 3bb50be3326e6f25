//! One module for each bug.

mod buffered_log;
mod crash_in_recovery;
mod dropped_request;
mod early_acknowledgement;
mod early_commit;
mod empty_lock;
mod endless_retry;
mod erased_signal;
mod fatal_exit_zero;
mod foreign_unlock;
mod forgotten_timer;
mod half_built;
mod half_initialised;
mod hook_exits;
mod hook_fails;
mod idle_connection;
mod ignored_write_error;
mod late_handler;
mod leaked_counter;
mod lock_broken_by_age;
mod lost_wakeup;
mod partial_download;
mod repeated_batch;
mod retried_sync;
mod reused_pid;
mod scratch_files;
mod second_signal;
mod stale_lock_race;
mod store_closed_first;
mod summed_timeouts;
mod torn_tail;
mod truncated_settings;
mod unsynced_folder;
mod unsynced_rename;
mod work_while_stopping;

use std::io;

use crate::Variant;

type Program = fn(Variant) -> io::Result<()>;

const PROGRAMS: &[(&str, Program)] = &[
    ("dropped-request", dropped_request::run),
    ("idle-connection", idle_connection::run),
    ("work-while-stopping", work_while_stopping::run),
    ("leaked-counter", leaked_counter::run),
    ("late-handler", late_handler::run),
    ("half-built", half_built::run),
    ("second-signal", second_signal::run),
    ("lost-wakeup", lost_wakeup::run),
    ("erased-signal", erased_signal::run),
    ("store-closed-first", store_closed_first::run),
    ("hook-exits", hook_exits::run),
    ("hook-fails", hook_fails::run),
    ("buffered-log", buffered_log::run),
    ("forgotten-timer", forgotten_timer::run),
    ("endless-retry", endless_retry::run),
    ("summed-timeouts", summed_timeouts::run),
    ("fatal-exit-zero", fatal_exit_zero::run),
    ("scratch-files", scratch_files::run),
    ("truncated-settings", truncated_settings::run),
    ("unsynced-rename", unsynced_rename::run),
    ("unsynced-folder", unsynced_folder::run),
    ("early-acknowledgement", early_acknowledgement::run),
    ("ignored-write-error", ignored_write_error::run),
    ("retried-sync", retried_sync::run),
    ("torn-tail", torn_tail::run),
    ("crash-in-recovery", crash_in_recovery::run),
    ("partial-download", partial_download::run),
    ("half-initialised", half_initialised::run),
    ("repeated-batch", repeated_batch::run),
    ("early-commit", early_commit::run),
    ("reused-pid", reused_pid::run),
    ("empty-lock", empty_lock::run),
    ("stale-lock-race", stale_lock_race::run),
    ("lock-broken-by-age", lock_broken_by_age::run),
    ("foreign-unlock", foreign_unlock::run),
];

pub fn find(wanted: &str) -> Option<Program> {
    PROGRAMS.iter().find(|(name, _)| *name == wanted).map(|(_, program)| *program)
}

pub fn names() -> impl Iterator<Item = &'static str> {
    PROGRAMS.iter().map(|(name, _)| *name)
}
