//! Forwards this process's signals to a run, and dies of the one that killed its guest.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use winddown::real::{Control, Run, Running};
use winddown::record::Cause;
use winddown::{Outcome, Signal};

use crate::console;

#[derive(Clone, Default)]
pub struct Forwarder(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    run: Option<Control>,
    /// Set in place of dying, by the first request to stop.
    deferred: Option<Arc<AtomicBool>>,
    received: Vec<Signal>,
}

impl Forwarder {
    /// Until a run is started, a signal ends winddown, even as a container's first process.
    pub fn install() -> std::io::Result<Self> {
        let forwarder = Self::default();
        let handle = forwarder.clone();
        os::on_signal(!os::under_nohup(), move |signal| handle.forward(signal))?;
        Ok(forwarder)
    }

    fn state(&self) -> std::sync::MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn start(&self, run: Run) -> Result<Running, winddown::Error> {
        let mut state = self.state();
        run.start().inspect(|running| state.run = Some(running.control()))
    }

    /// From now on, a first TERM, INT or QUIT only sets this flag, if there is one.
    pub fn defer(&self, flag: Option<Arc<AtomicBool>>) {
        self.state().deferred = flag;
    }

    fn forward(&self, signal: Signal) {
        let mut state = self.state();
        let repeated = state.received.contains(&signal);
        if !repeated {
            state.received.push(signal);
        }
        match &state.run {
            Some(run) if repeated && signal == Signal::Interrupt => run.abort(),
            Some(run) if signal == Signal::Terminate => run.stop(),
            Some(run) => run.signal(signal),
            None if signal.is_stop()
                && state.deferred.as_ref().is_some_and(|flag| !flag.swap(true, Ordering::Relaxed)) => {}
            None => os::die_of(signal),
        }
    }

    /// Dies of the real signal that the guest died of, if it did, so that a calling shell stops its loop.
    pub fn mirror(&self, outcome: &Outcome) {
        if let Cause::Signal { signal } = outcome.cause
            && self.state().received.contains(&signal)
        {
            console::flush();
            os::die_of(signal);
        }
    }
}

mod os {
    use std::collections::HashMap;
    use std::time::{Duration, Instant};

    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXFSZ};
    use winddown::Signal;

    const FORWARDED: [(i32, Signal); 6] = [
        (SIGHUP, Signal::Hangup),
        (SIGINT, Signal::Interrupt),
        (SIGQUIT, Signal::Quit),
        (SIGTERM, Signal::Terminate),
        (SIGUSR1, Signal::User1),
        (SIGUSR2, Signal::User2),
    ];

    /// `timeout` signals its child and then their group. A stop that repeats this soon is one request, not two.
    const ECHO: Duration = Duration::from_millis(20);

    pub fn on_signal(hears_hangup: bool, handle: impl Fn(Signal) + Send + 'static) -> std::io::Result<()> {
        let numbers = FORWARDED.map(|(number, _)| number).into_iter();
        let mut signals =
            signal_hook::iterator::Signals::new(numbers.filter(|number| *number != SIGHUP || hears_hangup))?;
        let listen = move || {
            let known = |received| FORWARDED.into_iter().find(|(number, _)| *number == received);
            let mut handled = HashMap::<_, Instant>::new();
            for (number, signal) in signals.forever().filter_map(known) {
                if !signal.is_stop() || handled.get(&number).is_none_or(|at| at.elapsed() >= ECHO) {
                    handle(signal);
                    handled.insert(number, Instant::now());
                }
            }
        };
        std::thread::Builder::new().name("signals".into()).spawn(listen).map(drop)
    }

    /// Allows as many open files as the system will, since each guest takes a few. As a container's first
    /// process, also has the kernel reap the orphans that it inherits.
    pub fn prepare_process() {
        // macOS reports no maximum, and can refuse more than this.
        const OPEN_MAX: u64 = 10_240;
        let files = getrlimit(Resource::Nofile);
        let most = files.current.map(|current| current.max(files.maximum.unwrap_or(OPEN_MAX)));
        let _ = setrlimit(Resource::Nofile, Rlimit { current: most, ..files });
        // A write past `ulimit -f` then fails as on a full disk, and does not take every guest down with it.
        let _ = signal_hook::flag::register(SIGXFSZ, std::sync::Arc::default());
        if std::process::id() == 1 {
            #[expect(unsafe_code, reason = "only libc can ignore a signal")]
            // SAFETY: this installs no handler, and winddown has no children of its own to wait for.
            unsafe {
                libc::signal(libc::SIGCHLD, libc::SIG_IGN)
            };
        }
    }

    #[expect(unsafe_code, reason = "only libc can ask how a signal is handled")]
    pub fn under_nohup() -> bool {
        // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only writes to it.
        unsafe {
            let mut current: libc::sigaction = std::mem::zeroed();
            libc::sigaction(SIGHUP, std::ptr::null(), &raw mut current) == 0
                && current.sa_sigaction == libc::SIG_IGN
        }
    }

    pub fn die_of(signal: Signal) -> ! {
        crate::tidy::before_dying();
        // The kernel shields a container's first process from its own signals.
        if let Some((number, _)) =
            FORWARDED.into_iter().find(|(_, known)| *known == signal && std::process::id() != 1)
        {
            // QUIT would otherwise dump every guest's memory into a core file.
            let _ = setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
            let _ = signal_hook::low_level::emulate_default_handler(number);
        }
        exit(signal.status())
    }

    /// Takes no lock and runs no destructor.
    pub fn exit(status: u8) -> ! {
        signal_hook::low_level::exit(status.into())
    }
}

pub use self::os::{die_of, exit, on_signal, prepare_process};
