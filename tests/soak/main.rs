//! Starts, signals and kills guests over and over, and fails if the process grows.
//!
//! `cargo run --release --example soak -- 100000` shares that many cycles among the [`SOAKS`]. The name of one,
//! as a further argument, gives it them all. It reads `/proc`, so it needs Linux.

mod gauge;
mod heap;

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs};

use tokio::sync::Notify;
use winddown::plugin::{Builder, CallError, Plugin};
use winddown::real::Run;
use winddown::record::{Cause, Deadline, Kind};
use winddown::scenario::{Guest, Restart};
use winddown::{Loader, Signal};

use self::bindings::Tools;
use self::gauge::Gauge;

mod bindings {
    winddown::wasmtime::component::bindgen!({
            path: "guests/plugins/tools.wit",
            exports: { default: async },
            wasmtime_crate: winddown::wasmtime,
    });
}

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;
type Soak = fn(&Rig, &mut Gauge) -> Result;

/// What each life of `probe` holds when it is stopped.
const HOLDINGS: &str = "listen=TERM hold=/data/held task=job timers=2 activity=soaking ready";
const AT_DEADLINE: Cause = Cause::Deadline { deadline: Deadline::Grace };
const KILLED: Cause = Cause::Signal { signal: Signal::Kill };
/// Each with its share of the cycles, in percent. Those that load and link a guest each time get fewer.
const SOAKS: [(&str, u64, Soak); 4] = [
    ("runs", 15, Rig::runs),
    ("restarts", 40, Rig::restarts),
    ("instances", 40, Rig::instances),
    ("pools", 5, Rig::pools),
];

fn main() -> Result<ExitCode> {
    if !cfg!(target_os = "linux") {
        return Err("the soak reads /proc, so it needs Linux".into());
    }
    let cycles: u64 = env::args().nth(1).ok_or("give the number of cycles, such as 100000")?.parse()?;
    let folder = tempfile::tempdir()?;
    let rig = Rig {
        loader: Loader::default().cache(folder.path().join("cache")),
        data: folder.path().join("data"),
    };
    fs::create_dir(&rig.data).and_then(|()| fs::write(rig.data.join("held"), ""))?;

    let only = env::args().nth(2);
    let mut flat = Vec::new();
    for (name, percent, soak) in SOAKS {
        if only.as_deref().is_none_or(|only| only == name) {
            let cycles = if only.is_some() { cycles } else { cycles / 100 * percent };
            flat.push(Gauge::measure(name, cycles, |gauge| soak(&rig, gauge))?);
        }
    }
    if flat.is_empty() {
        return Err("the soaks are `runs`, `restarts`, `instances` and `pools`".into());
    }
    Ok(if flat.contains(&false) { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

struct Rig {
    loader: Loader,
    data: PathBuf,
}

impl Rig {
    fn guest(&self, name: &str, script: &str) -> Result<Guest> {
        Ok(Guest {
            args: script.split_whitespace().map(String::from).collect(),
            dir: vec![format!("{}::/data", self.data.display()).parse()?],
            ..Guest::new(prebuilt(name))
        })
    }

    /// Each cycle is a run of its own, which ends in one of four ways.
    fn runs(&self, gauge: &mut Gauge) -> Result {
        let ways = [
            ("wait", Signal::Terminate, "none", Cause::Exit { code: 0 }),
            ("spin", Signal::Terminate, "1ms", AT_DEADLINE),
            ("sleep=100000", Signal::Interrupt, "none", Cause::Signal { signal: Signal::Interrupt }),
            ("spin", Signal::Kill, "none", KILLED),
        ];
        for (step, signal, grace, cause) in ways.into_iter().cycle() {
            let guest =
                Guest { grace: Some(grace.parse()?), ..self.guest("probe", &format!("{HOLDINGS} {step}"))? };
            let running = Run::new(&guest.into(), &self.loader)?.capture_output().start()?;
            let control = running.control();
            let outcome = running.wait(|events| {
                if events.iter().any(|event| event.kind == Kind::Ready) {
                    control.signal(signal);
                }
            })?;
            assert_eq!(outcome.cause, cause);
            drop(control);
            if !gauge.count()? {
                break;
            }
        }
        Ok(())
    }

    /// Each cycle is a life of one run, which hears a signal and is then killed.
    fn restarts(&self, gauge: &mut Gauge) -> Result {
        let guest = Guest {
            restart: Some(Restart::Always),
            restart_delay: Some("0s".parse()?),
            max_restarts: Some(u32::MAX),
            ..self.guest("probe", &format!("listen=USR1 {HOLDINGS} unlisten wait spin"))?
        };
        let running = Run::new(&guest.into(), &self.loader)?.capture_output().start()?;
        let (control, mut going) = (running.control(), Ok(true));
        running.wait(|events| {
            for event in events {
                match &event.kind {
                    _ if !matches!(going, Ok(true)) => control.abort(),
                    // The guest now waits, so every reading finds the run in the same state.
                    Kind::Ready => {
                        going = gauge.count();
                        control.signal(Signal::User1);
                    }
                    Kind::SignalRead { .. } => control.signal(Signal::Kill),
                    Kind::Ended(ending) => assert_eq!(ending.cause, KILLED),
                    _ => {}
                }
            }
        })?;
        going.map(drop)
    }

    /// Each cycle is an instance of one pool, which declares a fault, traps, is cancelled or runs out of time.
    fn instances(&self, gauge: &mut Gauge) -> Result {
        runtime()?.block_on(async {
            let asleep = Arc::new(Notify::new());
            let plugin = self.load(asleep.clone()).await?;
            let obey = async |order: &str, time: Duration| {
                plugin.call_within(time, async |store, tools| tools.call_obey(store, order).await).await
            };
            let (brief, ample) = (Duration::from_millis(1), Duration::from_secs(60));
            for order in ["stopping=soaked", "trap", "sleep", "spin"].into_iter().cycle() {
                // With an instance waiting, a call's time runs out in the guest and not in the queue.
                obey("", ample).await?;
                if !gauge.count()? {
                    break;
                }
                match order {
                    "trap" => assert!(matches!(obey(order, ample).await, Err(CallError::Trapped { .. }))),
                    "spin" => assert!(matches!(obey(order, brief).await, Err(CallError::TimedOut))),
                    "sleep" => tokio::select! {
                        biased;
                        () = asleep.notified() => {}
                        result = obey(order, ample) => panic!("the call was not cancelled: {result:?}"),
                    },
                    _ => obey(order, ample).await?,
                }
            }
            Ok(())
        })
    }

    /// Each cycle is a pool of its own, which is replaced and then shut down or killed.
    fn pools(&self, gauge: &mut Gauge) -> Result {
        runtime()?.block_on(async {
            for (signal, status) in [(Signal::Terminate, 0), (Signal::Kill, 137)].into_iter().cycle() {
                let plugin = self.load(Arc::default()).await?;
                plugin.replace(fs::read(prebuilt("plugin"))?).await?;
                assert_eq!(plugin.shutdown(signal).await[0].ending.status, status);
                drop(plugin);
                if !gauge.count()? {
                    break;
                }
            }
            Ok(())
        })
    }

    async fn load(&self, asleep: Arc<Notify>) -> Result<Plugin<(), Tools>> {
        let guest = Guest { env: vec!["ON_START=write=/data/started".parse()?], ..self.guest("plugin", "")? };
        let wasm = fs::read(&guest.path)?;
        let builder = Builder::new(guest, || ()).loader(self.loader.clone()).observe(move |event| {
            if matches!(&event.kind, Kind::Output { bytes, .. } if bytes.starts_with(b"sleep")) {
                asleep.notify_waiters();
            }
        });
        Ok(builder.component(wasm, |store, instance| Tools::new(store, instance)).await?)
    }
}

fn prebuilt(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("guests/prebuilt/{name}.wasm"))
}

/// With one blocking thread, since tokio would otherwise start more as it sees fit.
fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread().max_blocking_threads(1).enable_all().build()
}
