//! A guest that does nothing and does not use the SDK. `check-size.sh` measures the others against it.

fn main() {}
