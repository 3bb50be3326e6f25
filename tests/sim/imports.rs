//! All of WASI links, and what is not simulated says so.

use std::path::PathBuf;
use std::process::Command;

use winddown::record::{Cause, Kind};
use winddown::scenario::Guest;
use wit_component::{ComponentEncoder, StringEncoding, embed_component_metadata};
use wit_parser::abi::{AbiVariant, WasmType};
use wit_parser::{Resolve, WorldId, WorldItem};

use super::{play, simulator};
use crate::support::{file, run};

/// WASI 0.2 as the real world has it: the WIT that `wasmtime-wasi` is built from.
fn wasi_wit() -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args("metadata --offline --format-version 1 --filter-platform host-tuple".split(' '));
    let output = cargo.current_dir(env!("CARGO_MANIFEST_DIR")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let metadata: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    let mut packages = metadata["packages"].as_array().unwrap().iter();
    let wasi = packages.find(|package| package["name"] == "wasmtime-wasi").unwrap();
    PathBuf::from(wasi["manifest_path"].as_str().unwrap()).with_file_name("src/p2/wit")
}

/// A command that imports every function of `world`, and traps when it is run.
fn importing_everything(resolve: &Resolve, world: WorldId) -> Vec<u8> {
    let core = |types: &[WasmType]| {
        let name = |kind: &WasmType| if matches!(kind, WasmType::I64) { " i64" } else { " i32" };
        types.iter().map(name).collect::<String>()
    };
    let mut imports = Vec::new();
    for (key, item) in &resolve.worlds[world].imports {
        let WorldItem::Interface { id, .. } = item else { continue };
        for (name, function) in &resolve.interfaces[*id].functions {
            let signature = resolve.wasm_signature(AbiVariant::GuestImport, function);
            let (parameters, results) = (core(&signature.params), core(&signature.results));
            let interface = resolve.name_world_key(key);
            imports.push(format!(
                r#"(import "{interface}" "{name}" (func (param{parameters}) (result{results})))"#
            ));
        }
    }
    assert!(imports.len() > 100, "{imports:#?}");
    let run = resolve.name_world_key(resolve.worlds[world].exports.keys().next().unwrap());
    let module = format!(
        r#"(module {} (memory (export "memory") 1)
          (func (export "cabi_realloc") (param i32 i32 i32 i32) (result i32) unreachable)
          (func (export "{run}#run") (result i32) unreachable))"#,
        imports.concat()
    );
    wat::parse_str(module).unwrap()
}

#[test]
fn every_function_of_wasi_0_2_links_with_its_type() {
    let mut resolve = Resolve::default();
    resolve.push_dir(wasi_wit()).unwrap();
    let (world, _) = resolve.worlds.iter().find(|(_, world)| world.name == "command").unwrap();
    let mut module = importing_everything(&resolve, world);
    embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8).unwrap();
    let component = ComponentEncoder::default().module(&module).unwrap().encode().unwrap();
    let component = file(component);

    let played = play(&simulator(Guest::new(&*component)), "");
    assert!(matches!(&played.end().1.cause, Cause::Trap(trap) if trap.message.contains("unreachable")));
}

#[test]
fn what_is_not_simulated_fails_as_if_denied_and_is_recorded() {
    for (step, what) in [("udp=127.0.0.1:0", "UDP"), ("resolve=db.invalid", "looking up db.invalid")] {
        let ran = run(&format!("plain --sim --allow-net all {step}"));
        assert!(ran.status() == 1 && ran.stderr.contains("which is not simulated"), "{ran:#?}");
        assert!(ran.has(&Kind::NotSimulated { what: what.into() }));
    }
    assert_eq!(run("plain --sim resolve=localhost").stdout, "true\n");
    assert!(run("plain --sim http=db.invalid").stdout.contains("HttpRequestDenied"));
}

#[test]
fn the_real_network_is_out_of_reach() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let ran = run(&format!("plain --sim --allow-net loopback fetch={}", listener.local_addr().unwrap()));
    assert!(ran.stderr.contains("ConnectionRefused"), "{ran:#?}");
}
