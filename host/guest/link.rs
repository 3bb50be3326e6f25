//! Joins a compiled guest to the host's functions.

use wasmtime::{Result, component};

use super::inspect::LIFECYCLE;
use super::{DefineWasi, Embedding, Problem, State, World};

pub(super) fn mismatch(error: wasmtime::Error) -> Problem {
    Problem::Mismatch(format!("{error:#}"))
}

pub(super) fn link_module<W: World>(
    module: &wasmtime::Module,
    embedding: Option<&dyn Embedding>,
) -> Result<wasmtime::InstancePre<State<W>>, Problem> {
    let mut linker = wasmtime::Linker::new(module.engine());
    let linked = super::preview_1::add_to_linker(&mut linker)
        .and_then(|()| embedding.map_or(Ok(()), |embedding| embedding.link(&mut linker)))
        .and_then(|()| linker.instantiate_pre(module));
    linked.map_err(|error| match error.downcast_ref::<wasmtime::UnknownImportError>() {
        Some(import) => Problem::UnknownImport(format!("{}::{}", import.module(), import.name())),
        None => mismatch(error),
    })
}

pub(super) fn link_component<W: World>(
    component: &component::Component,
    wasi: DefineWasi<W>,
    embedding: Option<&dyn Embedding>,
) -> Result<component::InstancePre<State<W>>, Problem> {
    let mut linker = component::Linker::new(component.engine());
    linker.allow_shadowing(true);
    let linked = wasi(&mut linker)
        .and_then(|()| super::http::add_to_linker(&mut linker))
        .and_then(|()| super::io::add_to_linker(&mut linker))
        .and_then(|()| super::wit::add_to_linker(&mut linker))
        .and_then(|()| embedding.map_or(Ok(()), |embedding| embedding.link(&mut linker)))
        .and_then(|()| linker.instantiate_pre(component));
    linked.map_err(mismatch)
}

pub(super) fn imports_ready(component: &component::Component) -> bool {
    let engine = component.engine();
    component.component_type().imports(engine).any(|(name, import)| match import.ty {
        component::types::ComponentItem::ComponentInstance(interface) => {
            name.starts_with(LIFECYCLE) && interface.get_export(engine, "ready").is_some()
        }
        _ => false,
    })
}
