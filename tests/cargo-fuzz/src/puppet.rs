//! A guest that asks the host which import to call next, and with what. It is compiled once for all inputs.

use std::fmt::Write;
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex};

use winddown::plugin::Host;
use winddown::scenario::{Scenario, Trigger};
use winddown::sim::{Plan, Simulator};
use winddown::wasmtime::{self, Caller, Extern, component};
use wit_parser::abi::WasmType;

use crate::dice::Dice;

/// The puppet's memory starts with an order: the import's number, its arguments, and from here what they point to.
const DATA: usize = 256;
/// Results follow the order. Their first bytes go to the host with the next request.
pub const REPLY: usize = 2048;
const REPLY_BYTES: usize = 256;
const HEAP: usize = REPLY + 128;
/// Zeros from here to the end, until something is read into them.
pub const SPARE: usize = 8192;
pub const MEMORY_BYTES: usize = 4 << 16;

pub struct Import {
    pub module: String,
    pub name: String,
    pub parameters: Vec<WasmType>,
    pub result: Option<WasmType>,
}

/// One call.
#[derive(Default)]
pub struct Order {
    pub import: usize,
    pub arguments: Vec<u64>,
    data: Vec<u8>,
}

impl Order {
    pub fn of(import: usize) -> Self {
        Self { import, ..Self::default() }
    }

    /// Puts `bytes` in the puppet's memory, and their address among the arguments.
    pub fn point_to(&mut self, bytes: &[u8]) {
        self.arguments.push((DATA + self.data.len()) as u64);
        self.data.extend(bytes);
        self.data.resize(self.data.len().next_multiple_of(8), 0);
    }

    pub fn text(&mut self, text: &str) {
        self.point_to(text.as_bytes());
        self.arguments.push(text.len() as u64);
    }

    /// With no order, the puppet returns.
    fn encode(order: Option<Self>) -> Vec<u8> {
        let Self { import, arguments, data } = order.unwrap_or(Self::of(usize::MAX));
        let mut bytes =
            Vec::from_iter([import as u64].into_iter().chain(arguments).flat_map(u64::to_le_bytes));
        bytes.resize(DATA, 0);
        bytes.extend(data);
        bytes.resize(REPLY, 0);
        bytes
    }
}

/// Chooses the calls of one life.
pub trait Script: Default + Send + 'static {
    /// The puppet's module or component.
    fn guest() -> Vec<u8>;

    /// The calls that start it, if it is no command.
    const INVOKE: &[&str] = &[];

    /// `reply` is the puppet's memory from [`REPLY`] on, after the last call.
    fn next(&mut self, dice: &mut Dice, reply: &[u8]) -> Option<Order>;
}

/// The puppet's module. `entry` declares the export that runs it, which calls `$obey`.
pub fn module(imports: &[Import], entry: &str) -> Vec<u8> {
    let core =
        |kind: &WasmType| if matches!(kind, WasmType::I64 | WasmType::PointerOrI64) { "i64" } else { "i32" };
    let (mut declarations, mut stubs, mut table) = (String::new(), String::new(), String::new());
    for (number, Import { module, name, parameters, result }) in imports.iter().enumerate() {
        let (types, returns) =
            (Vec::from_iter(parameters.iter().map(core)), result.as_ref().map_or("", core));
        let loads =
            types.iter().zip(1..).map(|(kind, slot)| format!("({kind}.load (i32.const {}))", 8 * slot));
        let mut call = format!("(call $import{number} {})", String::from_iter(loads));
        if result.is_some() {
            call = format!("({returns}.store (i32.const {REPLY}) {call})");
        }
        let signature = format!("(param {}) (result {returns})", types.join(" "));
        _ = write!(declarations, r#"(import "{module}" "{name}" (func $import{number} {signature}))"#);
        _ = write!(stubs, "(func $stub{number} {call})");
        _ = write!(table, " $stub{number}");
    }
    let pages = MEMORY_BYTES >> 16;
    let text = format!(
        r#"(module {declarations}
        (import "fuzz:puppet/orders" "next" (func $next (param i32 i32 i32)))
        (memory (export "memory") {pages})
        (table funcref (elem {table}))
        (global $free (mut i32) (i32.const 0))
        (func (export "cabi_realloc") (param i32 i32 i32 i32) (result i32)
          (global.get $free)
          (global.set $free (i32.and (i32.const -8) (i32.add (global.get $free) (i32.add (local.get 3) (i32.const 7))))))
        (func $obey
          (loop $orders
            (global.set $free (i32.const 0))
            (call $next (i32.const {REPLY}) (i32.const {REPLY_BYTES}) (i32.const {REPLY}))
            (global.set $free (i32.const {HEAP}))
            (if (i32.eq (i32.load (i32.const 0)) (i32.const -1)) (then (return)))
            (call_indirect (i32.load (i32.const 0)))
            (br $orders)))
        {stubs} {entry})"#
    );
    wat::parse_str(text).unwrap()
}

struct Puppeteer<S> {
    script: S,
    /// Shared by the lives of an execution, so that a restart carries on with the input.
    dice: Arc<Mutex<Dice>>,
}

impl<S: Script> Puppeteer<S> {
    fn next(&mut self, reply: &[u8]) -> Vec<u8> {
        Order::encode(self.script.next(&mut self.dice.lock().unwrap(), reply))
    }
}

impl<S: Script> Host for Puppeteer<S> {
    fn link<D: Send + 'static>(
        linker: &mut component::Linker<D>,
        state: fn(&mut D) -> &mut Self,
    ) -> wasmtime::Result<()> {
        let mut orders = linker.instance("fuzz:puppet/orders")?;
        orders.func_wrap("next", move |mut store, (reply,): (Vec<u8>,)| {
            Ok((state(store.data_mut()).next(&reply),))
        })
    }

    fn link_module<D: Send + 'static>(
        linker: &mut wasmtime::Linker<D>,
        state: fn(&mut D) -> &mut Self,
    ) -> wasmtime::Result<()> {
        let next = move |mut caller: Caller<'_, D>, _: u32, _: u32, _: u32| {
            let memory = caller.get_export("memory").and_then(Extern::into_memory).unwrap();
            let (memory, data) = memory.data_and_store_mut(&mut caller);
            let order = state(data).next(&memory[REPLY..][..REPLY_BYTES]);
            memory[..REPLY].copy_from_slice(&order);
        };
        linker.func_wrap("fuzz:puppet/orders", "next", next).map(drop)
    }
}

/// A simulated puppet, with a folder to write, one to read, a client and a server.
pub struct Theatre {
    simulator: Simulator,
    dice: Arc<Mutex<Dice>>,
}

impl Theatre {
    pub fn new<S: Script>() -> Self {
        let (guest, data) = (crate::file(&S::guest()), crate::fixture("data"));
        let scenario = serde_json::json!({
            "guest": [{
                "path": guest.path(), "name": "puppet", "args": ["x"], "env": ["K=V"], "stdin": data.join("a"),
                "dir": [format!("{}::/data", data.display())],
                "read-only-dir": [format!("{}::/shelf", data.display())],
                "invoke": S::INVOKE, "allow-net": ["loopback"],
                "restart": "always", "max-restarts": 2, "max-grace": "1m",
                "explain-after": "1ms",
            }],
            "client": [{ "connect": 8080, "http": "GET /" }],
            "server": [{ "listen": 9000, "http": 200 }],
            "max-disk": "2MiB",
            "horizon-fuel": crate::HORIZON_FUEL,
        });
        let scenario: Scenario = serde_json::from_value(scenario).unwrap();
        let dice = Arc::new(Mutex::new(Dice::new(&[])));
        let shared = dice.clone();
        let loader = crate::loader().host(move || Puppeteer { script: S::default(), dice: shared.clone() });
        Self { simulator: Simulator::bulk(&scenario, &loader, NonZeroUsize::MIN).unwrap(), dice }
    }

    /// Makes the calls that `input` describes, among faults. Some inputs are checked more thoroughly, which is slow.
    pub fn play(&self, input: &[u8]) {
        let execute = || {
            let (mut dice, mut events) = (Dice::new(input), Vec::new());
            let plan = (0..dice.below(3)).fold(Plan::default(), |plan, _| plan.send(fault(&mut dice)));
            *self.dice.lock().unwrap() = dice;
            let execution = self.simulator.execute(&plan, |batch| events.extend_from_slice(batch)).unwrap();
            (events, execution.disk)
        };
        let (events, disk) = execute();
        if input.len().is_multiple_of(16) {
            let (again, same_disk) = execute();
            assert_eq!((&events, disk.fingerprint()), (&again, same_disk.fingerprint()));
            crate::assert_recordable(&events);
            crate::assert_presentable(&events);
        }
    }
}

fn fault(dice: &mut Dice) -> Trigger {
    let what = dice.among(&["HUP", "TERM", "KILL", "POWER", "POWER:3", "EIO", "ENOSPC:lasting", "FREEZE:1s"]);
    let when = if dice.below(4) == 3 { "1s".into() } else { format!("call:{}", dice.below(64)) };
    format!("{what}@{when}").parse().unwrap()
}
