//! A call into a plugin, as text.

use std::fmt;
use std::str::FromStr;

use wasm_wave::untyped::UntypedFuncCall;

use super::text::{invalid, written_as_text};
use super::{Guest, InvalidSetting};

/// An export's name and its arguments in WAVE, such as `add(1, 2)` or `greet({name: "Ada"})`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Invocation {
    name: String,
    /// With their brackets, or empty for a bare name.
    arguments: String,
}

impl Invocation {
    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    /// A module's exports can have names that WAVE's cannot, so the name is kept from its parser.
    pub(crate) fn arguments(&self) -> Result<UntypedFuncCall<'static>, String> {
        let call = format!("call{}", if self.arguments.is_empty() { "()" } else { &self.arguments });
        UntypedFuncCall::parse(&call).map(UntypedFuncCall::into_owned).map_err(|error| explain(&error))
    }
}

/// A parser's complaint without its position, which counts from a name that the user did not write.
pub(crate) fn explain(error: &wasm_wave::parser::ParserError) -> String {
    match error.detail() {
        Some(detail) => format!("{}: {detail}", error.kind()),
        None => error.kind().to_string(),
    }
}

impl FromStr for Invocation {
    type Err = InvalidSetting;

    fn from_str(text: &str) -> Result<Self, InvalidSetting> {
        let (name, arguments) = text.split_at(text.find('(').unwrap_or(text.len()));
        let call = Self { name: name.trim().into(), arguments: arguments.trim().into() };
        let problem = if call.name.is_empty() { Some("no name".into()) } else { call.arguments().err() };
        match problem {
            Some(problem) => invalid!("`{text}` is not a call ({problem}); write one such as `f(1, \"x\")`"),
            None => Ok(call),
        }
    }
}

impl fmt::Display for Invocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.name, self.arguments)
    }
}

written_as_text!(Invocation, "a call such as \"add(1, 2)\"");

impl Guest {
    /// The calls of a plugin, or `None` for a command. As in the Wasmtime CLI, a bare name takes `args`.
    pub(crate) fn calls(&self) -> Option<Vec<Invocation>> {
        let complete = |call: &Invocation| match call.arguments.is_empty() {
            true => Invocation { arguments: format!("({})", self.args.join(", ")), ..call.clone() },
            false => call.clone(),
        };
        (!self.invoke.is_empty()).then(|| self.invoke.iter().map(complete).collect())
    }
}
