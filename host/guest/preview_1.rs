//! WASI preview 1 for both worlds: each call passes through its world and reports to the context.
//!
//! The world supplies the calls' meaning, as Wasmtime's `WasiSnapshotPreview1` trait.

use std::time::Duration;

use wasmtime::{AsContextMut, Caller, Linker, Result, bail};
use wasmtime_wasi::I32Exit;
use wasmtime_wasi::p1::types::{Errno, Oflags, Subclockflags, Subscription, SubscriptionU};
use wasmtime_wasi::p1::wasi_snapshot_preview1::{self as abi, WasiSnapshotPreview1};
use wiggle::{GuestMemory, GuestPtr};

use super::inspect::PREVIEW_1;
use super::ledger::{Blockers, Key};
use super::{Context, State, Touch, World, before_wait};
use crate::record::Thing;
use crate::scenario::Guest;

const SUCCESS: i32 = 0;
/// A wait on more than this is reported by its first subscriptions.
const MAX_BLOCKERS: usize = 1024;

/// The descriptors that a module starts with.
pub(super) fn provide_descriptors(context: &Context, settings: &Guest) {
    let folders = settings.folders().map(|(dir, _)| Thing::File { path: dir.guest.as_str().into() });
    for (descriptor, thing) in
        (0..).zip([Thing::Stdin, Thing::Stdout, Thing::Stderr].into_iter().chain(folders))
    {
        context.provide(descriptor, thing);
    }
}

/// Defines a function whose `body` has the guest's memory, the context and the world's calls in scope.
macro_rules! define {
    ($linker:ident, $name:ident($($parameter:ident: $type:ty),*), $waits:literal, |$memory:ident, $context:pat_param, $wasi:ident| $body:expr) => {
        $linker.func_wrap_async(PREVIEW_1, stringify!($name), |mut caller, ($($parameter,)*): ($($type,)*)| {
            Box::new(async move {
                let (mut memory, State { context: $context, world }) = enter(&mut caller, $waits).await?;
                let ($memory, $wasi) = (&mut memory, world.preview_1());
                $body
            })
        })?;
    };
}

/// Defines functions that the context need not hear about.
macro_rules! forward {
    ($linker:ident; $($name:ident($($parameter:ident: $type:ty),*) $(.$await:tt)?;)*) => {
        $(define!($linker, $name($($parameter: $type),*), false, |memory, _, wasi| {
            abi::$name(wasi, memory, $($parameter),*)$(.$await)?
        });)*
    };
}

/// Defines functions that can block on the descriptor that is their first parameter.
macro_rules! wait_on_descriptor {
    ($linker:ident; $($name:ident($($parameter:ident: $type:ty),*), writes: $writes:literal;)*) => {
        $(define!($linker, $name(descriptor: i32 $(, $parameter: $type)*), true, |memory, context, wasi| {
            let call = abi::$name(wasi, memory, descriptor $(, $parameter)*);
            let errno = context.wait(Blockers::One(descriptor as Key), call).await?;
            if errno == SUCCESS {
                context.transferred(descriptor as Key, $writes);
            }
            Ok(errno)
        });)*
    };
}

/// Defines functions that touch paths, each of which is a folder, an address and a length.
macro_rules! touch_paths {
    ($linker:ident; $($name:ident($($parameter:ident),*) $(, $touch:expr => $path:expr)*;)*) => {
        $(define!($linker, $name($($parameter: i32),*), false, |memory, context, wasi| {
            let errno = abi::$name(wasi, memory, $($parameter),*).await?;
            $(touched(context, memory, $path, $touch.if_it(errno == SUCCESS));)*
            Ok(errno)
        });)*
    };
}

fn touched(
    context: &mut Context,
    memory: &GuestMemory<'_>,
    (base, path, length): (i32, i32, i32),
    touch: Touch,
) {
    if let Ok(path) = memory.as_cow_str(GuestPtr::new((path as u32, length as u32))) {
        context.touched(base as Key, &path, touch);
    }
}

async fn enter<'a, W: World>(
    caller: &'a mut Caller<'_, State<W>>,
    waits: bool,
) -> Result<(GuestMemory<'a>, &'a mut State<W>)> {
    if waits {
        before_wait(caller.as_context_mut());
    }
    let known = caller.data().context.exported_memory;
    let Some(memory) = known.or_else(|| caller.get_export("memory")?.into_memory()) else {
        bail!("a module that calls WASI must export its memory as `memory`");
    };
    caller.data_mut().context.exported_memory = Some(memory);
    let allowance = caller.as_context_mut().hostcall_fuel();
    let (bytes, state) = memory.data_and_store_mut(caller);
    state.world.before_call().await;
    state.world.preview_1().set_hostcall_fuel(allowance);
    Ok((GuestMemory::Unshared(bytes), state))
}

pub(super) fn add_to_linker<W: World>(linker: &mut Linker<State<W>>) -> Result<()> {
    // Wasmtime's own refuses codes from 126 up.
    linker.func_wrap_async(PREVIEW_1, "proc_exit", |mut caller, (code,): (i32,)| {
        Box::new(async move {
            caller.data_mut().world.before_call().await;
            Err::<(), _>(wasmtime::Error::from(I32Exit(code)))
        })
    })?;

    define!(
        linker,
        path_open(base: i32, lookup: i32, path: i32, length: i32, how: i32, rights: i64, inherited: i64, flags: i32, out: i32),
        true,
        |memory, context, wasi| {
            if !context.may_open() {
                return Ok(Errno::Mfile as i32);
            }
            let relative = memory.as_cow_str(GuestPtr::new((path as u32, length as u32))).unwrap_or_default();
            let full_path = context.ledger().path(base as Key, &relative);
            let open = abi::path_open(wasi, memory, base, lookup, path, length, how, rights, inherited, flags, out);
            let errno = context.wait(Blockers::Path(full_path.clone()), open).await?;
            let has = |flag: Oflags| how & i32::from(flag.bits()) != 0;
            let touch = Touch::of_open(has(Oflags::CREAT), has(Oflags::EXCL));
            touched(context, memory, (base, path, length), touch.if_it(errno == SUCCESS));
            if errno == SUCCESS {
                context.open(memory.read(GuestPtr::new(out as u32))?, Thing::File { path: full_path });
            }
            Ok(errno)
        }
    );
    define!(linker, fd_close(descriptor: i32), false, |memory, context, wasi| {
        let errno = abi::fd_close(wasi, memory, descriptor).await;
        context.ledger().close(descriptor as Key);
        errno
    });
    define!(linker, fd_renumber(from: i32, to: i32), false, |memory, context, wasi| {
        let errno = abi::fd_renumber(wasi, memory, from, to).await?;
        if errno == SUCCESS && from != to {
            context.ledger().derive(to as Key, from as Key);
            context.ledger().close(from as Key);
        }
        Ok(errno)
    });
    linker.func_wrap_async(PREVIEW_1, "poll_oneoff", |mut caller, call: (i32, i32, i32, i32)| {
        Box::new(async move {
            let (mut memory, State { context, world }) = enter(&mut caller, true).await?;
            let subscriptions = GuestPtr::new((call.0 as u32, call.2 as u32));
            let on = blockers(world.preview_1(), &mut memory, subscriptions, context.now());
            context.wait(on, world.poll_oneoff(&mut memory, call.into())).await
        })
    })?;

    wait_on_descriptor! { linker;
        fd_read(a: i32, b: i32, c: i32), writes: false;
        fd_pread(a: i32, b: i32, c: i64, d: i32), writes: false;
        fd_write(a: i32, b: i32, c: i32), writes: true;
        fd_pwrite(a: i32, b: i32, c: i64, d: i32), writes: true;
        fd_sync(), writes: true;
        fd_datasync(), writes: true;
    }

    touch_paths! { linker;
        path_filestat_get(a, b, c, d, e), Touch::Checked => (a, c, d);
        path_create_directory(a, b, c), Touch::Made => (a, b, c);
        path_link(a, b, c, d, e, f, g), Touch::Made => (e, f, g);
        path_symlink(a, b, c, d, e), Touch::Made => (c, d, e);
        path_rename(a, b, c, d, e, f), Touch::Removed => (a, b, c), Touch::Made => (d, e, f);
        path_remove_directory(a, b, c), Touch::Removed => (a, b, c);
        path_unlink_file(a, b, c), Touch::Removed => (a, b, c);
    }

    forward! { linker;
        args_get(a: i32, b: i32);
        args_sizes_get(a: i32, b: i32);
        environ_get(a: i32, b: i32);
        environ_sizes_get(a: i32, b: i32);
        clock_res_get(a: i32, b: i32);
        clock_time_get(a: i32, b: i64, c: i32);
        fd_advise(a: i32, b: i64, c: i64, d: i32).await;
        fd_allocate(a: i32, b: i64, c: i64);
        fd_fdstat_get(a: i32, b: i32).await;
        fd_fdstat_set_flags(a: i32, b: i32);
        fd_fdstat_set_rights(a: i32, b: i64, c: i64);
        fd_filestat_get(a: i32, b: i32).await;
        fd_filestat_set_size(a: i32, b: i64).await;
        fd_filestat_set_times(a: i32, b: i64, c: i64, d: i32).await;
        fd_prestat_get(a: i32, b: i32);
        fd_prestat_dir_name(a: i32, b: i32, c: i32);
        fd_readdir(a: i32, b: i32, c: i32, d: i64, e: i32).await;
        fd_seek(a: i32, b: i64, c: i32, d: i32).await;
        fd_tell(a: i32, b: i32);
        path_filestat_set_times(a: i32, b: i32, c: i32, d: i32, e: i64, f: i64, g: i32).await;
        path_readlink(a: i32, b: i32, c: i32, d: i32, e: i32, f: i32).await;
        proc_raise(a: i32);
        random_get(a: i32, b: i32);
        sched_yield();
        sock_accept(a: i32, b: i32, c: i32);
        sock_recv(a: i32, b: i32, c: i32, d: i32, e: i32, f: i32);
        sock_send(a: i32, b: i32, c: i32, d: i32, e: i32);
        sock_shutdown(a: i32, b: i32);
    }
    Ok(())
}

pub(crate) async fn poll_oneoff(
    wasi: &mut impl WasiSnapshotPreview1,
    memory: &mut GuestMemory<'_>,
    [subscriptions, events, count, out]: [i32; 4],
) -> Result<i32> {
    abi::poll_oneoff(wasi, memory, subscriptions, events, count, out).await
}

/// What a `poll_oneoff` waits for. Whatever is malformed is left for the call itself to refuse.
fn blockers(
    wasi: &mut impl WasiSnapshotPreview1,
    memory: &mut GuestMemory<'_>,
    subscriptions: GuestPtr<[Subscription]>,
    now: Duration,
) -> Blockers {
    let (mut keys, mut timers) = (Vec::new(), Vec::new());
    for subscription in subscriptions.iter().take(MAX_BLOCKERS).flatten() {
        match memory.read(subscription).map(|subscription| subscription.u) {
            Ok(SubscriptionU::FdRead(wait) | SubscriptionU::FdWrite(wait)) => {
                keys.push(wait.file_descriptor.into())
            }
            Ok(SubscriptionU::Clock(clock)) => {
                let from = match clock.flags.contains(Subclockflags::SUBSCRIPTION_CLOCK_ABSTIME) {
                    true => wasi.clock_time_get(memory, clock.id, 0).unwrap_or_default(),
                    false => 0,
                };
                timers.push(now + Duration::from_nanos(clock.timeout.saturating_sub(from)));
            }
            Err(_) => break,
        }
    }
    Blockers::Any { keys, timers }
}
