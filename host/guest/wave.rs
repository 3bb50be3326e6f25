//! Between Wasmtime's values and WAVE, the text that stands for them.

pub(super) use wasm_wave::value::Type;
use wasm_wave::value::Value;
use wasm_wave::wasm::{WasmType, WasmTypeKind as Kind, WasmValue};
use wasmtime::component::{self, Val};
use wasmtime::error::Context as _;
use wasmtime::{Result, ValType};

use crate::scenario::Invocation;
use crate::scenario::invoke::explain;

const NO_TEXT: &str = "it takes or returns a value that has no text form, such as a resource";

pub(super) fn arguments(
    call: &Invocation,
    types: impl Iterator<Item = component::Type>,
) -> Result<Vec<Val>, String> {
    let values = parse(call, types.map(|kind| type_of(&kind)))?;
    values.iter().map(|value| to_val(value).ok_or_else(|| NO_TEXT.into())).collect()
}

/// The arguments of a module's function.
pub(super) fn numbers(
    call: &Invocation,
    types: impl Iterator<Item = ValType>,
) -> Result<Vec<wasmtime::Val>, String> {
    let number = |value: &Value| match value.kind() {
        Kind::S32 => value.unwrap_s32().into(),
        Kind::S64 => value.unwrap_s64().into(),
        Kind::F32 => value.unwrap_f32().into(),
        _ => value.unwrap_f64().into(),
    };
    Ok(parse(call, types.map(|kind| number_type(&kind)))?.iter().map(number).collect())
}

fn parse(call: &Invocation, types: impl Iterator<Item = Result<Type, String>>) -> Result<Vec<Value>, String> {
    let types: Vec<_> = types.collect::<Result<_, _>>()?;
    call.arguments()?.to_wasm_params(&types).map_err(|error| {
        let wanted: Vec<_> = types.iter().map(Type::to_string).collect();
        format!("{}; it takes ({})", explain(&error), wanted.join(", "))
    })
}

pub(super) fn print(value: &Val, kind: &Type) -> Result<String> {
    Ok(wasm_wave::to_string(&from_val(value, kind).context(NO_TEXT)?)?)
}

pub(super) fn print_number(value: &wasmtime::Val) -> Result<String> {
    let integer = value.i32().map(i64::from).or(value.i64()).map(Value::make_s64);
    let number = integer.or(value.f32().map(Value::make_f32)).or(value.f64().map(Value::make_f64));
    Ok(wasm_wave::to_string(&number.context(NO_TEXT)?)?)
}

pub(super) fn number_type(kind: &ValType) -> Result<Type, String> {
    match kind {
        ValType::I32 => Ok(Type::S32),
        ValType::I64 => Ok(Type::S64),
        ValType::F32 => Ok(Type::F32),
        ValType::F64 => Ok(Type::F64),
        ValType::V128 | ValType::Ref(_) => Err(NO_TEXT.into()),
    }
}

pub(super) fn type_of(kind: &component::Type) -> Result<Type, String> {
    to_type(kind).ok_or_else(|| NO_TEXT.into())
}

/// Converts a payload that may be absent. The outer `None` is a failure.
fn payload<A, B>(payload: Option<A>, convert: impl FnOnce(A) -> Option<B>) -> Option<Option<B>> {
    payload.map_or(Some(None), |payload| convert(payload).map(Some))
}

/// Writes the three conversions, which differ only by name for each of the simple types.
macro_rules! conversions {
    ($($name:ident $kind:ident $constant:ident $make:ident $unwrap:ident;)*) => {
        fn to_type(kind: &component::Type) -> Option<Type> {
            match kind {
                $(component::Type::$name => Some(Type::$constant),)*
                _ => to_compound_type(kind),
            }
        }

        fn to_val(value: &Value) -> Option<Val> {
            match value.kind() {
                $(Kind::$kind => Some(Val::$name(value.$unwrap())),)*
                _ => to_compound_val(value),
            }
        }

        fn from_val(value: &Val, kind: &Type) -> Option<Value> {
            match value {
                $(Val::$name(value) => Some(Value::$make(*value)),)*
                _ => from_compound_val(value, kind),
            }
        }
    };
}

conversions! {
    Bool Bool BOOL make_bool unwrap_bool;
    S8 S8 S8 make_s8 unwrap_s8;
    S16 S16 S16 make_s16 unwrap_s16;
    S32 S32 S32 make_s32 unwrap_s32;
    S64 S64 S64 make_s64 unwrap_s64;
    U8 U8 U8 make_u8 unwrap_u8;
    U16 U16 U16 make_u16 unwrap_u16;
    U32 U32 U32 make_u32 unwrap_u32;
    U64 U64 U64 make_u64 unwrap_u64;
    Float32 F32 F32 make_f32 unwrap_f32;
    Float64 F64 F64 make_f64 unwrap_f64;
    Char Char CHAR make_char unwrap_char;
}

fn to_compound_type(kind: &component::Type) -> Option<Type> {
    use component::Type as Of;
    let optional = |kind: Option<Of>| payload(kind.as_ref(), to_type);
    match kind {
        Of::String => Some(Type::STRING),
        Of::List(list) => to_type(&list.ty()).map(Type::list),
        Of::Record(record) => {
            let fields = record.fields().map(|field| Some((field.name, to_type(&field.ty)?)));
            Type::record(fields.collect::<Option<Vec<_>>>()?)
        }
        Of::Tuple(tuple) => {
            Type::tuple(tuple.types().map(|kind| to_type(&kind)).collect::<Option<Vec<_>>>()?)
        }
        Of::Variant(variant) => {
            let cases = variant.cases().map(|case| Some((case.name, optional(case.ty)?)));
            Type::variant(cases.collect::<Option<Vec<_>>>()?)
        }
        Of::Enum(cases) => Type::enum_ty(cases.names()),
        Of::Option(option) => to_type(&option.ty()).map(Type::option),
        Of::Result(result) => Some(Type::result(optional(result.ok())?, optional(result.err())?)),
        Of::Flags(flags) => Type::flags(flags.names()),
        _ => None,
    }
}

fn to_compound_val(value: &Value) -> Option<Val> {
    let boxed =
        |value: Option<std::borrow::Cow<'_, Value>>| payload(value, |value| to_val(&value).map(Box::new));
    Some(match value.kind() {
        Kind::String => Val::String(value.unwrap_string().into()),
        Kind::List => Val::List(value.unwrap_list().map(|item| to_val(&item)).collect::<Option<_>>()?),
        Kind::Record => {
            let fields = value.unwrap_record().map(|(name, field)| Some((name.into(), to_val(&field)?)));
            Val::Record(fields.collect::<Option<_>>()?)
        }
        Kind::Tuple => Val::Tuple(value.unwrap_tuple().map(|item| to_val(&item)).collect::<Option<_>>()?),
        Kind::Variant => {
            let (case, inner) = value.unwrap_variant();
            Val::Variant(case.into(), boxed(inner)?)
        }
        Kind::Enum => Val::Enum(value.unwrap_enum().into()),
        Kind::Option => Val::Option(boxed(value.unwrap_option())?),
        Kind::Result => Val::Result(match value.unwrap_result() {
            Ok(inner) => Ok(boxed(inner)?),
            Err(inner) => Err(boxed(inner)?),
        }),
        Kind::Flags => Val::Flags(value.unwrap_flags().map(Into::into).collect()),
        _ => return None,
    })
}

fn from_compound_val(value: &Val, kind: &Type) -> Option<Value> {
    let inner = |value: &Option<Box<Val>>, kind: Option<Type>| {
        payload(value.as_ref(), |value| from_val(value, &kind?))
    };
    let made = match value {
        Val::String(text) => Ok(Value::make_string(text.into())),
        Val::List(items) => {
            let element = kind.list_element_type()?;
            Value::make_list(
                kind,
                items.iter().map(|item| from_val(item, &element)).collect::<Option<Vec<_>>>()?,
            )
        }
        Val::Record(fields) => {
            let fields = fields.iter().zip(kind.record_fields());
            let fields =
                fields.map(|((name, field), (_, kind))| Some((name.as_str(), from_val(field, &kind)?)));
            Value::make_record(kind, fields.collect::<Option<Vec<_>>>()?)
        }
        Val::Tuple(items) => {
            let items =
                items.iter().zip(kind.tuple_element_types()).map(|(item, kind)| from_val(item, &kind));
            Value::make_tuple(kind, items.collect::<Option<Vec<_>>>()?)
        }
        Val::Variant(case, value) => {
            let (_, of_case) = kind.variant_cases().find(|(name, _)| name == case)?;
            Value::make_variant(kind, case, inner(value, of_case)?)
        }
        Val::Enum(case) => Value::make_enum(kind, case),
        Val::Option(value) => Value::make_option(kind, inner(value, kind.option_some_type())?),
        Val::Result(Ok(value)) => Value::make_result(kind, Ok(inner(value, kind.result_types()?.0)?)),
        Val::Result(Err(value)) => Value::make_result(kind, Err(inner(value, kind.result_types()?.1)?)),
        Val::Flags(names) => Value::make_flags(kind, names.iter().map(String::as_str)),
        _ => return None,
    };
    made.ok()
}
