//! The life of an async guest, from its first task to its exit.

use std::future::poll_fn;
use std::pin::pin;
use std::rc::Rc;
use std::task::Poll;

use crate::errors::{self, Callback, Failure, Result};
use crate::future::turn_when;
use crate::origin::Origin;
use crate::registry::{Registration, Registry};
use crate::{Cause, cleanup, drain, inbox, scheduler, shutdown, time};

thread_local! {
    static IDLE_HANDLERS: Registry<IdleHandler> = const { Registry::new() };
}

type IdleHandler = Rc<Callback<dyn FnMut() -> Result>>;

/// Runs `main` as the first task, and ends the guest when nothing keeps it alive or a shutdown is complete.
///
/// The guest outlives `main` while any referenced [`Task`](crate::Task) or any [`Work`](crate::Work) is
/// left. An error from `main` goes to [`on_error`](crate::on_error), and with no handler it is a fault.
///
/// # Panics
///
/// If called inside itself or `wstd::runtime::block_on`.
#[track_caller]
pub fn run(main: impl Future<Output = Result> + 'static) -> ! {
    let origin = Origin::named("task", "main");
    let name = origin.clone();
    let body = async { main.await.unwrap_or_else(|error| errors::raise(Failure::new(name, error))) };
    scheduler::add(origin, Box::pin(body));
    turn_until_exit()
}

/// Calls `handler` each time nothing keeps the guest alive, like Node's `beforeExit`.
///
/// The guest carries on if the handler spawns a task. It is not called once a shutdown has begun.
#[track_caller]
pub fn on_idle(handler: impl FnMut() -> Result + 'static) -> Registration {
    Registration::new::<IdleHandler>(&IDLE_HANDLERS, Callback::new("idle handler", handler))
}

/// The host knows this frame by name. It tells a report that the author's frames beneath only started the
/// loop, and are not to blame for what it waits on.
#[inline(never)]
fn turn_until_exit() -> ! {
    let mut life = pin!(live());
    wstd::runtime::block_on(poll_fn(|context| {
        scheduler::begin_turn();
        time::wake_due();
        scheduler::run_woken();
        // After the tasks, so that a signal that came during the last of them is not lost.
        inbox::dispatch();
        errors::dispatch();
        if let Poll::Ready(cause) = life.as_mut().poll(context) {
            // Exiting from inside the reactor spares what still refers to it.
            shutdown::conclude(cause);
        }

        errors::watch(context);
        scheduler::watch(context);
        inbox::watch(context);
        time::watch(context);
        Poll::<()>::Pending
    }));
    unreachable!("the event loop ends only by ending the guest")
}

async fn live() -> Cause {
    turn_when(|| shutdown::cause().is_some() || has_finished()).await;
    let cause = shutdown::begin(Cause::Finished);
    drain::run(cause).await;
    cleanup::run(cause).await;
    errors::dispatch();
    cause
}

fn has_finished() -> bool {
    if !drain::any_in_flight() {
        IDLE_HANDLERS.with(Registry::snapshot).iter().for_each(|handler| handler.call(|handle| handle()));
        errors::dispatch();
    }
    shutdown::cause().is_some() || !drain::any_in_flight()
}
