//! Every lesson in one guest, so that there is only one to compile.
//!
//! `LESSON=stale_lock/broken` chooses what runs. Each lesson's file stands
//! alone, since it is also the source of that lesson's exported project.
//!
//! No lesson may call `process::ready`, or all the others would have to.

macro_rules! lessons {
    ($($lesson:ident)*) => {
        $(mod $lesson;)*

        fn main() -> winddown_sdk::Result {
            match std::env::var("LESSON")?.split_once('/') {
                $(
                    Some((stringify!($lesson), "broken")) => $lesson::broken(),
                    Some((stringify!($lesson), "fixed")) => $lesson::fixed(),
                )*
                _ => Err("LESSON names no lesson".into()),
            }
        }
    };
}

lessons! {
    tour unheard_error catch_all ignoring_term four_steps hung_request statuses
    five_ways ctrl_c exit_in_hook hook_order forgotten_timer busy_loop
    supervisor stale_lock leases mid_save power_loss platforms fuzzer
}
