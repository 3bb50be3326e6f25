//! Makes a component of a module that imports component interfaces.
//!
//! Plain preview 1 modules never come here. The adapter fails some of the WASI test suite, so they
//! are linked natively.

use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_COMMAND_ADAPTER, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
};
use wasm_encoder::reencode::{Reencode, RoundtripReencoder};
use wasm_encoder::{ImportSection, Module, RawSection};
use wasmparser::{Operator, Parser, Payload};
use wasmtime::error::Context as _;
use wasmtime::{Result, ToWasmtimeResult as _, ensure};
use wit_component::{ComponentEncoder, StringEncoding};
use wit_parser::Resolve;

use super::inspect::{Outline, PREVIEW_1};
use super::{Problem, WIT_FILES};

/// The adapter would reduce every exit code to 0 or 1, so `proc_exit` is pointed here instead.
pub(super) const EXIT_INTERFACE: &str = "winddown:adapter/exit";
const EXIT_WIT: &str =
    "package winddown:adapter; interface exit { exit: func(code: u8); } world exits { import exit; }";

pub(super) fn componentise(module: &[u8], outline: &Outline) -> Result<Vec<u8>, Problem> {
    encode(module, outline).map_err(|error| Problem::Unadaptable(format!("{error:#}")))
}

fn encode(module: &[u8], outline: &Outline) -> Result<Vec<u8>> {
    // With no allocator to ask, the adapter grows the memory for its own state. An allocator that
    // takes the whole memory to be its own then overwrites that state.
    let adapter_allocates =
        outline.imports.contains(&PREVIEW_1) && !outline.exports.contains(&"cabi_realloc");
    ensure!(
        !(adapter_allocates && manages_memory(module)?),
        "it manages its own memory but exports no `cabi_realloc`, so its allocator could overwrite the \
         adapter's state; generate its bindings with wit-bindgen, or build it as a component"
    );

    let mut module = redirect_exit(module)?;
    embed_wit(&mut module, &[("exit.wit", EXIT_WIT)], "exits")?;
    if !outline.has_wit {
        embed_wit(&mut module, &WIT_FILES, "imports")?;
    }
    let adapter = match outline.exports_run() || !outline.exports.contains(&"_start") {
        true => WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
        false => WASI_SNAPSHOT_PREVIEW1_COMMAND_ADAPTER,
    };
    ComponentEncoder::default()
        .module(&module)
        .and_then(|encoder| encoder.adapter(PREVIEW_1, adapter)?.encode())
        .to_wasmtime_result()
        .context("generate its bindings from `winddown wit`, or build it as a component")
}

fn manages_memory(module: &[u8]) -> Result<bool> {
    for payload in Parser::new(0).parse_all(module) {
        if let Payload::CodeSectionEntry(body) = payload? {
            for operator in body.get_operators_reader()? {
                if matches!(operator?, Operator::MemorySize { .. } | Operator::MemoryGrow { .. }) {
                    return Ok(true);
                }
            }
        }
    }
    Ok(false)
}

/// Copies every section but the imports untouched, which keeps the DWARF offsets true.
fn redirect_exit(original: &[u8]) -> Result<Vec<u8>> {
    let mut module = Module::new();
    for payload in Parser::new(0).parse_all(original) {
        match payload? {
            Payload::ImportSection(imports) => {
                let mut section = ImportSection::new();
                for import in imports.into_imports() {
                    let import = import?;
                    let (from, name) = match (import.module, import.name) {
                        (PREVIEW_1, "proc_exit") => (EXIT_INTERFACE, "exit"),
                        unchanged => unchanged,
                    };
                    section.import(from, name, RoundtripReencoder.entity_type(import.ty)?);
                }
                module.section(&section);
            }
            other => {
                if let Some((id, range)) = other.as_section() {
                    module.section(&RawSection { id, data: &original[range] });
                }
            }
        }
    }
    Ok(module.finish())
}

/// Adds a world of the last file. Earlier files are its dependencies.
fn embed_wit(module: &mut Vec<u8>, files: &[(&str, &str)], world: &str) -> Result<()> {
    let mut resolve = Resolve::default();
    let mut package = None;
    for (path, text) in files {
        package = Some(resolve.push_str(path, text).to_wasmtime_result()?);
    }
    let world = resolve.select_world(package.as_slice(), Some(world)).to_wasmtime_result()?;
    wit_component::embed_component_metadata(module, &resolve, world, StringEncoding::UTF8)
        .to_wasmtime_result()
}
