//! What can be told about a guest without compiling it.

use wasmparser::{BinaryReaderError, ComponentInstance, Encoding, Instance, Parser, Payload};

use super::Problem;

pub(super) const PREVIEW_1: &str = "wasi_snapshot_preview1";
pub(super) const LIFECYCLE: &str = "winddown:lifecycle/";
pub(super) const HOOKS: &str = "winddown:lifecycle/hooks@0.1.0";

/// The outline of a module or component.
#[derive(Debug, Default)]
pub(super) struct Outline<'a> {
    pub(super) is_component: bool,
    /// The interfaces that a component imports, or the modules that a module imports from.
    pub(super) imports: Vec<&'a str>,
    pub(super) exports: Vec<&'a str>,
    /// Whether a module carries the WIT that its imports were generated from.
    pub(super) has_wit: bool,
    /// Memories and tables defined anywhere in the file, or `u32::MAX` if it instantiates its parts repeatedly.
    pub(super) memories: u32,
    pub(super) tables: u32,
    unknown_import: Option<String>,
}

impl<'a> Outline<'a> {
    /// Reads the outline, and refuses what could never run.
    pub(super) fn of(wasm: &'a [u8]) -> Result<Self, Problem> {
        let outline = Self::read(wasm).map_err(|error| match error.message() {
            message if message.contains("unexpected end") => Problem::Truncated(wasm.len()),
            _ => Problem::Invalid(error.to_string()),
        })?;
        let mut names = outline.imports.iter().chain(&outline.exports);
        if let Some(name) = names.find(|name| name.starts_with("wasi:") && name.contains("@0.3")) {
            return Err(Problem::Wasi03((*name).into()));
        }
        match outline.imports.iter().any(|name| name.starts_with("extism:host/")) {
            true => Err(Problem::Extism),
            false => Ok(outline),
        }
    }

    /// An embedder may define any import, so then only the linker can tell which are unknown.
    pub(super) fn ensure_command(&self, is_embedded: bool) -> Result<(), Problem> {
        match self.unknown_import.as_ref().filter(|_| !is_embedded) {
            Some(name) => Err(Problem::UnknownImport(name.clone())),
            None if self.exports_run() => Ok(()),
            None if self.handles_http() => Err(Problem::HttpHandler),
            None if self.is_component => Err(Problem::NotACommand("wasi:cli/run")),
            None if !self.exports.contains(&"_start") => Err(Problem::NotACommand("_start")),
            None => Ok(()),
        }
    }

    pub(super) fn exports_run(&self) -> bool {
        self.exports_interface("wasi:cli/run@")
    }

    pub(super) fn handles_http(&self) -> bool {
        self.exports_interface("wasi:http/incoming-handler@")
    }

    pub(super) fn has_hooks(&self) -> bool {
        self.exports_interface(HOOKS)
    }

    fn exports_interface(&self, prefix: &str) -> bool {
        self.exports.iter().any(|name| name.starts_with(prefix))
    }

    /// Whether this is a module whose imports only a component can be given.
    pub(super) fn needs_adapting(&self) -> bool {
        !self.is_component && (self.exports_run() || self.imports.iter().any(|name| is_interface(name)))
    }

    fn read(wasm: &'a [u8]) -> Result<Self, BinaryReaderError> {
        let mut outline = Self::default();
        let (mut depth, mut parts, mut instantiations) = (0, 0, 0);
        for payload in Parser::new(0).parse_all(wasm) {
            match payload? {
                Payload::Version { encoding, .. } => {
                    parts += usize::from(depth > 0);
                    depth += 1;
                    outline.is_component |= encoding == Encoding::Component;
                }
                Payload::End(_) => depth -= 1,
                Payload::MemorySection(memories) => {
                    outline.memories = outline.memories.saturating_add(memories.count())
                }
                Payload::TableSection(tables) => {
                    outline.tables = outline.tables.saturating_add(tables.count())
                }
                Payload::InstanceSection(instances) => {
                    let is_new = |instance: &_| matches!(instance, Ok(Instance::Instantiate { .. }));
                    instantiations += instances.into_iter().filter(is_new).count();
                }
                Payload::ComponentInstanceSection(instances) => {
                    let is_new = |instance: &_| matches!(instance, Ok(ComponentInstance::Instantiate { .. }));
                    instantiations += instances.into_iter().filter(is_new).count();
                }
                _ if depth > 1 => {}
                Payload::ImportSection(imports) => {
                    for import in imports.into_imports() {
                        let wasmparser::Import { module, name, .. } = import?;
                        outline.imports.push(module);
                        if module != PREVIEW_1 && !is_interface(module) {
                            outline.unknown_import.get_or_insert_with(|| format!("{module}::{name}"));
                        }
                    }
                }
                Payload::ExportSection(exports) => {
                    for export in exports {
                        outline.exports.push(export?.name);
                    }
                }
                Payload::ComponentImportSection(imports) => {
                    for import in imports {
                        outline.imports.push(import?.name.name);
                    }
                }
                Payload::ComponentExportSection(exports) => {
                    for export in exports {
                        outline.exports.push(export?.name.name);
                    }
                }
                Payload::CustomSection(section) => {
                    outline.has_wit |= section.name().starts_with("component-type")
                }
                _ => {}
            }
        }
        if instantiations > parts {
            (outline.memories, outline.tables) = (u32::MAX, u32::MAX);
        }
        Ok(outline)
    }
}

fn is_interface(name: &str) -> bool {
    name.starts_with("wasi:") || name.starts_with(LIFECYCLE)
}
