//! A guest's output in a record: a string where it is UTF-8, and otherwise an array of bytes.

use bytes::Bytes;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// One of a guest's two outputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stream {
    /// Standard output.
    Stdout,
    /// Standard error.
    Stderr,
}

pub(super) fn serialize<S: Serializer>(bytes: &Bytes, output: S) -> Result<S::Ok, S::Error> {
    match str::from_utf8(bytes) {
        Ok(text) => output.serialize_str(text),
        Err(_) => output.serialize_bytes(bytes),
    }
}

pub(super) fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Bytes, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Written {
        Text(String),
        Bytes(Vec<u8>),
    }
    Ok(match Written::deserialize(input)? {
        Written::Text(text) => text.into(),
        Written::Bytes(bytes) => bytes.into(),
    })
}
