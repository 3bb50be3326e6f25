//! The `winddown:lifecycle` package, one file for each interface.

mod checks;
mod hooks;
mod locks;
mod process;
mod signals;
mod work;

use wasmtime::Result;
use wasmtime::component::Linker;

pub(crate) use self::hooks::{Hooks, Reason};
use super::bind::Interface;
use super::inspect::LIFECYCLE;
use super::{State, World};

/// The WIT package that guests import, as relative paths and their text. Dependencies come first.
pub const WIT_FILES: [(&str, &str); 5] = [
    ("deps/io.wit", include_str!("../../../wit/deps/io.wit")),
    ("deps/cli.wit", include_str!("../../../wit/deps/cli.wit")),
    ("deps/clocks.wit", include_str!("../../../wit/deps/clocks.wit")),
    ("deps/filesystem.wit", include_str!("../../../wit/deps/filesystem.wit")),
    ("lifecycle.wit", include_str!("../../../wit/lifecycle.wit")),
];

pub(super) fn add_to_linker<W: World>(linker: &mut Linker<State<W>>) -> Result<()> {
    signals::define(interface(linker, "signals")?)?;
    process::define(interface(linker, "process")?)?;
    work::define(interface(linker, "work")?)?;
    locks::define(interface(linker, "locks")?)?;
    checks::define(interface(linker, "checks")?)?;
    Interface::new(linker, super::adapt::EXIT_INTERFACE)?.procedure("exit", process::exit)
}

fn interface<'a, W: World>(linker: &'a mut Linker<State<W>>, name: &str) -> Result<Interface<'a, W>> {
    Interface::new(linker, &format!("{LIFECYCLE}{name}@0.1.0"))
}
