//! An echo with a deadline, here and in Extism.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use winddown::Loader;
use winddown::plugin::Builder;
use winddown::scenario::Guest;

use crate::support::{Samples, cache, guest, inform, judge, not_measured};

winddown::wasmtime::component::bindgen!({ path: "guests/plugins/tools.wit", exports: { default: async } });

/// Many short batches, so that most are not interrupted even on a busy machine.
const ROUNDS: usize = 301;

/// Takes the size of an input and a number of calls, and returns the time of them all.
type Contender<'a> = &'a mut dyn FnMut(usize, u32) -> Duration;

pub fn measure() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let builder = Builder::new(Guest::new("echo"), || ()).loader(Loader::default().cache(cache()));
    let wasm = std::fs::read(guest("plugin")).unwrap();
    let plugin =
        runtime.block_on(builder.component(wasm, |store, instance| Tools::new(store, instance))).unwrap();
    let mut ours = |bytes, calls| {
        let input = vec![7; bytes];
        let echo = || plugin.call(async |store, tools| tools.call_echo(store, &input).await);
        runtime.block_on(async {
            assert!(echo().await.unwrap() == input);
            let began = Instant::now();
            for _ in 0..calls {
                std::hint::black_box(echo().await.unwrap());
            }
            began.elapsed()
        })
    };

    let mut extism = Extism::start();
    let mut theirs = extism.as_mut().map(|extism| |bytes, calls| extism.time(bytes, calls));
    for (what, bytes, calls, most) in [("11-byte echo", 11, 100, 0.2), ("1 MiB echo", 1 << 20, 1, 1.0)] {
        let mut contenders: Vec<Contender> = vec![&mut ours];
        contenders.extend(theirs.as_mut().map(|theirs| theirs as Contender));
        let samples = Samples::interleaved(ROUNDS, &mut contenders, |time| time(bytes, calls) / calls);
        inform(&format!("{what} with a deadline"), samples[0].summary());
        let Some(extism) = samples.get(1) else {
            not_measured(&format!("{what} in Extism"), "EXTISM_LIB is not set");
            continue;
        };
        inform(&format!("{what} in Extism with a timeout"), extism.summary());
        let ratio = samples[0].ratio_to(extism);
        judge(
            &format!("{what}, to Extism's"),
            format!("{ratio:.3}"),
            &format!("at most {most}"),
            ratio <= most,
        );
    }
}

/// The program in `extism/`, which ends with its standard input.
struct Extism(Child);

impl Extism {
    fn start() -> Option<Self> {
        std::env::var_os("EXTISM_LIB")?;
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args([
            "run",
            "--release",
            "--quiet",
            "--target-dir",
            concat!(env!("CARGO_TARGET_TMPDIR"), "/extism"),
        ]);
        cargo.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/benches/plugin/extism"));
        Some(Self(cargo.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap()))
    }

    fn time(&mut self, bytes: usize, calls: u32) -> Duration {
        writeln!(self.0.stdin.as_mut().unwrap(), "{bytes} {calls}").unwrap();
        let answer = BufReader::new(self.0.stdout.as_mut().unwrap()).lines().next();
        Duration::from_nanos(answer.expect("Extism has failed").unwrap().parse().unwrap())
    }
}

impl Drop for Extism {
    fn drop(&mut self) {
        let _ = self.0.wait();
    }
}
