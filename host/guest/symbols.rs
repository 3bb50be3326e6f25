//! Turns code offsets into functions and source lines, from a guest's names and DWARF.
//!
//! Stacks are captured as bare offsets, which is cheap, and looked up only when a report is made.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use addr2line::gimli::{self, EndianSlice, LittleEndian};
use wasmparser::{KnownCustom, Name, Parser, Payload, TypeRef};
use wasmtime::WasmBacktrace;

use super::authorship::mark_libraries;
use crate::lock;
use crate::record::Frame;

/// These are above what compilers make, and bound what a hostile file can put in a report.
const MAX_NAME_BYTES: usize = 1024;
const MAX_INLINED: usize = 64;
const MAX_KNOWN_CALLS: usize = 50_000;

/// A guest's stack, innermost call first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Stack(Box<[Call]>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Call {
    function: u32,
    /// From the start of the whole file.
    offset: u32,
}

impl From<&WasmBacktrace> for Stack {
    fn from(backtrace: &WasmBacktrace) -> Self {
        let call = |frame: &wasmtime::FrameInfo| Call {
            function: frame.func_index(),
            offset: frame.module_offset().unwrap_or_default() as u32,
        };
        Self(backtrace.frames().iter().map(call).collect())
    }
}

/// A copy of `wasm` in which Wasmtime finds no names, and every offset is the same.
///
/// It would copy each frame's name into every stack that is captured, and we read them from the file.
pub(super) fn hide_names(wasm: &[u8]) -> Vec<u8> {
    let mut copy = wasm.to_vec();
    for payload in Parser::new(0).parse_all(wasm).map_while(Result::ok) {
        if let Payload::CustomSection(section) = payload
            && section.name() == "name"
        {
            copy[section.data_offset() - "name".len()..section.data_offset()].copy_from_slice(b"anon");
        }
    }
    copy
}

/// A guest's file, and the calls in it that have been looked up.
///
/// All its lives share this. Reading DWARF takes milliseconds and megabytes, and a thousand guests that
/// end together would otherwise each do so.
#[derive(Debug)]
pub(super) struct SymbolCache {
    pub(super) wasm: Arc<Vec<u8>>,
    known: Mutex<HashMap<Call, Vec<Frame>>>,
}

impl SymbolCache {
    pub(super) fn new(wasm: Arc<Vec<u8>>) -> Self {
        Self { wasm, known: Mutex::default() }
    }

    pub(super) fn symbols(&self) -> Symbols<'_> {
        Symbols { cache: self, modules: OnceCell::new() }
    }
}

/// Looks up stacks in one guest's file, reading no more of it than they need.
pub(super) struct Symbols<'a> {
    cache: &'a SymbolCache,
    modules: OnceCell<Vec<CoreModule<'a>>>,
}

impl Symbols<'_> {
    pub(super) fn backtrace(&self, stack: &Stack) -> Vec<Frame> {
        let mut frames: Vec<_> = stack.0.iter().flat_map(|call| self.frames(*call)).collect();
        mark_libraries(&mut frames);
        frames
    }

    /// Whether an event loop was acting for itself, with none of the author's code under way.
    pub(super) fn is_event_loops_own(&self, stack: &Stack) -> bool {
        let backtrace = self.backtrace(stack);
        !backtrace.is_empty() && Frame::authors(&backtrace).is_none()
    }

    fn frames(&self, call: Call) -> Vec<Frame> {
        let look_up = || {
            let modules = self.modules.get_or_init(|| core_modules(&self.cache.wasm));
            // A call that no module owns is in glue that Wasmtime generated.
            let module = modules.iter().find(|module| module.owns(call) && !module.is_glue());
            module.map(|module| module.frames(call)).unwrap_or_default()
        };
        let mut known = lock(&self.cache.known);
        if known.len() >= MAX_KNOWN_CALLS {
            known.clear();
        }
        known.entry(call).or_insert_with(look_up).clone()
    }
}

#[derive(Default)]
struct CoreModule<'a> {
    name: &'a str,
    is_adapter: bool,
    has_memory: bool,
    has_table: bool,
    imported_functions: u32,
    code_start: usize,
    bodies: Vec<Range<usize>>,
    names: HashMap<u32, &'a str>,
    debug_sections: HashMap<&'a str, &'a [u8]>,
    dwarf: OnceCell<Option<addr2line::Context<EndianSlice<'a, LittleEndian>>>>,
}

impl CoreModule<'_> {
    fn owns(&self, call: Call) -> bool {
        let body = call
            .function
            .checked_sub(self.imported_functions)
            .and_then(|index| self.bodies.get(index as usize));
        body.is_some_and(|body| body.contains(&(call.offset as usize)))
    }

    /// The call's frames, with one for each function that was inlined there.
    fn frames(&self, call: Call) -> Vec<Frame> {
        let mut frames = self.dwarf_frames(call).unwrap_or_default();
        if frames.is_empty() {
            frames.push(Frame { library: self.is_prebuilt(call.function), ..Frame::default() });
        }
        // Line tables alone give bare names, where the name section has the whole path.
        if let Some(Frame { function, .. }) = frames.last_mut() {
            *function = self.names.get(&call.function).map(|name| demangle(name)).or(function.take());
            function.get_or_insert_with(|| format!("function {}", call.function));
        }
        frames
    }

    /// Whether a function that has no lines was linked in from a library: the rest of the code has
    /// them, or it has a C name in a Rust program, as libc does in a default release build.
    fn is_prebuilt(&self, function: u32) -> bool {
        let is_rust = || self.names.values().any(|name| name.contains("4core9panicking"));
        let has_c_name = self.names.get(&function).is_some_and(|name| demangle(name) == **name);
        self.debug_sections.contains_key(".debug_line") || (has_c_name && is_rust())
    }

    fn dwarf_frames(&self, call: Call) -> Option<Vec<Frame>> {
        let dwarf = self.dwarf.get_or_init(|| {
            let section = |id: gimli::SectionId| {
                let bytes = self.debug_sections.get(id.name()).copied().unwrap_or_default();
                Ok::<_, gimli::Error>(EndianSlice::new(bytes, LittleEndian))
            };
            gimli::Dwarf::load(section).and_then(addr2line::Context::from_dwarf).ok()
        });
        let address = call.offset as usize - self.code_start;
        let mut found = dwarf.as_ref()?.find_frames(address as u64).skip_all_loads().ok()?;
        let mut frames = Vec::new();
        while let Ok(Some(addr2line::Frame { function, location, .. })) = found.next()
            && frames.len() < MAX_INLINED
        {
            frames.push(Frame {
                function: function.and_then(|function| Some(demangle(&function.raw_name().ok()?))),
                file: location.as_ref().and_then(|location| location.file).map(|file| clipped(file).into()),
                line: location.and_then(|location| location.line),
                ..Frame::default()
            });
        }
        Some(frames)
    }

    /// An adapter imports from the module that it adapts. Shims may have no name, but nor do they have a memory.
    fn is_glue(&self) -> bool {
        self.is_adapter
            || self.name.starts_with("wit-component")
            || (self.has_table && !self.has_memory && self.names.is_empty())
    }
}

fn clipped(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_NAME_BYTES)]
}

fn demangle(name: &str) -> String {
    // C++'s demangler also takes types, and would turn a function named `f` into `float`.
    let name = Cow::Borrowed(clipped(name));
    let name = if name.starts_with('_') { addr2line::demangle_auto(name, None) } else { name };
    // A bare name is followed by all its type arguments, which bury it.
    match name.split_once('<') {
        Some((bare, _)) if !bare.is_empty() && !bare.contains("::") => bare.into(),
        _ => clipped(&name).into(),
    }
}

/// The file has been validated, and a damaged name section only costs names, so errors are passed over.
fn core_modules(wasm: &[u8]) -> Vec<CoreModule<'_>> {
    let mut modules = Vec::new();
    let mut module = CoreModule::default();
    for payload in Parser::new(0).parse_all(wasm).map_while(Result::ok) {
        match payload {
            Payload::Version { .. } => module = CoreModule::default(),
            Payload::End(_) => modules.push(std::mem::take(&mut module)),
            Payload::ImportSection(imports) => {
                for import in imports.into_imports().map_while(Result::ok) {
                    module.imported_functions += u32::from(matches!(import.ty, TypeRef::Func(_)));
                    module.has_memory |= matches!(import.ty, TypeRef::Memory(_));
                    module.is_adapter |= import.module == "__main_module__";
                }
            }
            Payload::MemorySection(_) => module.has_memory = true,
            Payload::TableSection(_) => module.has_table = true,
            Payload::CodeSectionStart { range, .. } => module.code_start = range.start,
            Payload::CodeSectionEntry(body) => module.bodies.push(body.range()),
            Payload::CustomSection(section) => match section.as_known() {
                KnownCustom::Name(names) => names.map_while(Result::ok).for_each(|name| match name {
                    Name::Module { name, .. } => module.name = name,
                    Name::Function(names) => {
                        module.names.extend(
                            names.into_iter().map_while(Result::ok).map(|naming| (naming.index, naming.name)),
                        );
                    }
                    _ => {}
                }),
                _ => drop(module.debug_sections.insert(section.name(), section.data())),
            },
            _ => {}
        }
    }
    modules
}
