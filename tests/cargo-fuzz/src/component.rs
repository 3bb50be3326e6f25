//! Calls of WASI 0.2 and `winddown:lifecycle`, with arguments that follow from their WIT types.

use std::collections::{HashMap, VecDeque};
use std::sync::LazyLock;

use wasi_preview1_component_adapter_provider::WASI_SNAPSHOT_PREVIEW1_COMMAND_ADAPTER;
use wit_component::{ComponentEncoder, StringEncoding};
use wit_parser::abi::{AbiVariant, FlatTypes, WasmType};
use wit_parser::{Handle, Int, Resolve, SizeAlign, Type, TypeDefKind, TypeId, WorldId, WorldItem};

use crate::dice::Dice;
use crate::puppet::{self, Import, Order, REPLY, SPARE, Script};

/// Calls that chance would seldom put in order, by the ends of their names.
const ROUTINES: [&str; 9] = [
    "get-directories .open-at .write-via-stream output-stream.check-write output-stream.write",
    "get-directories .open-at .read-via-stream input-stream.subscribe pollable.block",
    "instance-network create-tcp-socket tcp-socket.start-bind tcp-socket.finish-bind .start-listen \
        .finish-listen #ready tcp-socket.subscribe pollable.block .accept",
    "instance-network create-tcp-socket .start-connect tcp-socket.subscribe pollable.block .finish-connect",
    "tcp-socket.shutdown .blocking-read",
    "[constructor]listener listener.subscribe",
    "[constructor]claim claim.subscribe pollable.block",
    "output-stream.check-write output-stream.write",
    "subscribe-duration pollable.block",
];

static WIT: LazyLock<Wit> = LazyLock::new(Wit::new);

struct Wit {
    resolve: Resolve,
    world: WorldId,
    version: String,
    sizes: SizeAlign,
    imports: Vec<Import>,
    /// One for each import.
    signatures: Vec<Signature>,
    routines: [Vec<usize>; ROUTINES.len()],
}

enum Signature {
    Function { parameters: Vec<Type>, result: Option<Type>, returns_in_memory: bool },
    Drop(TypeId),
}

impl Wit {
    fn new() -> Self {
        // The adapter carries the WIT of all `wasi:cli`.
        let (_, wasi) = wit_component::metadata::decode(WASI_SNAPSHOT_PREVIEW1_COMMAND_ADAPTER).unwrap();
        let mut resolve = wasi.resolve;
        let io = resolve.package_names.keys().find(|package| package.name == "io").unwrap();
        let version = io.version.as_ref().unwrap().to_string();
        let [.., (path, lifecycle)] = winddown::WIT_FILES;
        resolve.push_str(path, &lifecycle.replace("@0.2.0", &format!("@{version}"))).unwrap();

        let names = resolve.worlds[wasi.world].imports.keys().map(|key| resolve.name_world_key(key));
        let text = format!(
            "package fuzz:puppet; interface orders {{ next: func(reply: list<u8>) -> list<u8>; }}
            world puppet {{ {} include winddown:lifecycle/imports@0.1.0; import orders; export wasi:cli/run@{version}; }}",
            String::from_iter(names.map(|name| format!("import {name};")))
        );
        let package = resolve.push_str("puppet.wit", &text).unwrap();
        let world = resolve.select_world(&[package], None).unwrap();

        let (imports, signatures): (Vec<_>, _) = callable(&resolve, world).into_iter().unzip();
        let find =
            |end| imports.iter().position(|import| format!("#{}", import.name).ends_with(end)).expect(end);
        let routines = ROUTINES.map(|routine| routine.split(' ').map(find).collect());
        let mut sizes = SizeAlign::default();
        sizes.fill(&resolve);
        Self { resolve, world, version, sizes, imports, signatures, routines }
    }

    /// What a type is, under any aliases. Numbers and strings have no definition.
    fn define(&self, kind: &Type) -> Option<(TypeId, &TypeDefKind)> {
        let Type::Id(id) = kind else { return None };
        match &self.resolve.types[*id].kind {
            TypeDefKind::Type(alias) => self.define(alias),
            definition => Some((*id, definition)),
        }
    }

    fn resource(&self, (Handle::Own(id) | Handle::Borrow(id)): &Handle) -> TypeId {
        self.define(&Type::Id(*id)).unwrap().0
    }

    fn flat_length(&self, kind: &Type) -> usize {
        let mut room = [WasmType::I32; 16];
        let mut flat = FlatTypes::new(&mut room);
        self.resolve.push_flat(kind, &mut flat);
        flat.to_vec().len()
    }
}

fn callable(resolve: &Resolve, world: WorldId) -> Vec<(Import, Signature)> {
    let mut all = Vec::new();
    for (key, item) in &resolve.worlds[world].imports {
        let module = resolve.name_world_key(key);
        let (WorldItem::Interface { id, .. }, false) = (item, module.starts_with("fuzz:")) else { continue };
        let import = |name, parameters, result| Import { module: module.clone(), name, parameters, result };
        for (name, function) in &resolve.interfaces[*id].functions {
            let core = resolve.wasm_signature(AbiVariant::GuestImport, function);
            let parameters = function.params.iter().map(|parameter| parameter.ty).collect();
            all.push((
                import(name.clone(), core.params, core.results.first().copied()),
                Signature::Function { parameters, result: function.result, returns_in_memory: core.retptr },
            ));
        }
        let types = resolve.interfaces[*id].types.iter();
        for (name, id) in types.filter(|(_, id)| resolve.types[**id].kind == TypeDefKind::Resource) {
            all.push((
                import(format!("[resource-drop]{name}"), vec![WasmType::I32], None),
                Signature::Drop(*id),
            ));
        }
    }
    all
}

/// The payloads of a variant, option or result.
fn cases(definition: &TypeDefKind) -> Vec<Option<&Type>> {
    match definition {
        TypeDefKind::Variant(variant) => variant.cases.iter().map(|case| case.ty.as_ref()).collect(),
        TypeDefKind::Option(some) => vec![None, Some(some)],
        TypeDefKind::Result(result) => vec![result.ok.as_ref(), result.err.as_ref()],
        other => panic!("WASI has gained a {}", other.as_str()),
    }
}

/// Wasmtime refuses a handle that the guest does not hold before any binding sees it, so only true ones are passed.
#[derive(Default)]
pub struct Calls {
    held: HashMap<TypeId, Vec<u32>>,
    queued: VecDeque<usize>,
    /// A routine seldom gets to its end with wild arguments, so half of them have none.
    is_tame: bool,
    awaited: Option<Type>,
}

impl Script for Calls {
    fn guest() -> Vec<u8> {
        let entry = format!(
            r#"(func (export "wasi:cli/run@{}#run") (result i32) (call $obey) (i32.const 0))"#,
            WIT.version
        );
        let mut module = puppet::module(&WIT.imports, &entry);
        wit_component::embed_component_metadata(&mut module, &WIT.resolve, WIT.world, StringEncoding::UTF8)
            .unwrap();
        ComponentEncoder::default().module(&module).unwrap().encode().unwrap()
    }

    fn next(&mut self, dice: &mut Dice, reply: &[u8]) -> Option<Order> {
        if let Some(result) = self.awaited.take() {
            self.collect(&result, reply, 0);
        }
        while !dice.is_spent() {
            if self.queued.is_empty() {
                let routine = WIT.routines.get(dice.below(4 * ROUTINES.len()));
                self.is_tame = routine.is_some() && dice.below(2) == 0;
                self.queued = routine.cloned().unwrap_or_else(|| vec![dice.below(WIT.imports.len())]).into();
            }
            let dice = if self.is_tame { &mut Dice::new(&[]) } else { &mut *dice };
            if let Some(order) = self.queued.pop_front().and_then(|import| self.order(import, dice)) {
                return Some(order);
            }
        }
        None
    }
}

impl Calls {
    /// Nothing, if the call needs a handle of a kind that is not held.
    fn order(&mut self, import: usize, dice: &mut Dice) -> Option<Order> {
        let mut order = Order::of(import);
        match &WIT.signatures[import] {
            Signature::Drop(resource) => {
                order.arguments.push(self.handle(&Handle::Own(*resource), dice)?.into())
            }
            Signature::Function { parameters, result, returns_in_memory } => {
                parameters.iter().try_for_each(|kind| self.lower(kind, &mut order, dice))?;
                order.arguments.extend(returns_in_memory.then_some(REPLY as u64));
                self.awaited = *result;
            }
        }
        Some(order)
    }

    /// Mostly the newest.
    fn handle(&mut self, handle: &Handle, dice: &mut Dice) -> Option<u32> {
        let held = self.held.entry(WIT.resource(handle)).or_default();
        let position = held.len().checked_sub(1)?.saturating_sub(dice.among(&[0, 0, 0, 0, 1, 1, 2, 99]));
        Some(if matches!(handle, Handle::Own(_)) { held.remove(position) } else { held[position] })
    }

    fn lower(&mut self, kind: &Type, order: &mut Order, dice: &mut Dice) -> Option<()> {
        let Some((id, definition)) = WIT.define(kind) else {
            match kind {
                Type::String => order.text(&dice.text()),
                _ => order.arguments.push(dice.number()),
            }
            return Some(());
        };
        let end = order.arguments.len() + WIT.flat_length(kind);
        match definition {
            _ if WIT.resolve.types[id].name.as_deref() == Some("ip-socket-address") && !dice.rarely() => {
                let connects = WIT.imports[order.import].name.ends_with("connect");
                let port = dice.among(&[if connects { 9000 } else { 8080 }, 8080, 9000, 0]);
                order.arguments.extend([0, port, 127, 0, 0, 1]);
            }
            TypeDefKind::Handle(handle) => order.arguments.push(self.handle(handle, dice)?.into()),
            TypeDefKind::Enum(names) => order.arguments.push(dice.below(names.cases.len()) as u64),
            TypeDefKind::Flags(names) => order.arguments.push(dice.number() % (1 << names.flags.len())),
            TypeDefKind::Record(record) => {
                record.fields.iter().try_for_each(|field| self.lower(&field.ty, order, dice))?;
            }
            TypeDefKind::Tuple(tuple) => {
                tuple.types.iter().try_for_each(|kind| self.lower(kind, order, dice))?
            }
            TypeDefKind::List(element) if WIT.define(element).is_some() && WIT.flat_length(element) == 1 => {
                let (mut elements, size) = (Order::default(), WIT.sizes.size(element).size_wasm32());
                (0..dice.below(5)).try_for_each(|_| self.lower(element, &mut elements, dice))?;
                let bytes =
                    elements.arguments.iter().flat_map(|word| word.to_le_bytes().into_iter().take(size));
                order.point_to(&Vec::from_iter(bytes));
                order.arguments.push(elements.arguments.len() as u64);
            }
            TypeDefKind::List(_) => order.arguments.extend([SPARE as u64, dice.number()]),
            choice => {
                let cases = cases(choice);
                let case = dice.below(cases.len());
                order.arguments.push(case as u64);
                cases[case].into_iter().try_for_each(|payload| self.lower(payload, order, dice))?;
            }
        }
        order.arguments.resize(end, 0);
        Some(())
    }

    /// Notes the handles in a result, as far as the reply reaches.
    fn collect(&mut self, kind: &Type, reply: &[u8], at: usize) -> Option<()> {
        let word = |at: usize| Some(u32::from_le_bytes(*reply.get(at..)?.first_chunk()?));
        match WIT.define(kind)?.1 {
            TypeDefKind::Handle(handle) => self.held.entry(WIT.resource(handle)).or_default().push(word(at)?),
            TypeDefKind::Tuple(tuple) => {
                for (offset, field) in WIT.sizes.field_offsets(&tuple.types) {
                    self.collect(field, reply, at + offset.size_wasm32());
                }
            }
            TypeDefKind::List(element) => {
                let (first, size) =
                    ((word(at)? as usize).checked_sub(REPLY)?, WIT.sizes.size(element).size_wasm32());
                // Last first, so that the newest folder is the one that can be written.
                for position in (0..word(at + 4)?.min(2) as usize).rev() {
                    self.collect(element, reply, first + position * size);
                }
            }
            TypeDefKind::Record(_) | TypeDefKind::Enum(_) | TypeDefKind::Flags(_) => {}
            choice => {
                let cases = cases(choice);
                let offset = WIT.sizes.payload_offset(Int::U8, cases.iter().copied()).size_wasm32();
                self.collect((*cases.get(usize::from(*reply.get(at)?))?)?, reply, at + offset);
            }
        }
        Some(())
    }
}
