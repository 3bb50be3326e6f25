//! Links the libextism at the path in `EXTISM_LIB`. Its crate needs a newer Rust than winddown does.

use std::path::Path;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-env-changed=EXTISM_LIB");
    let library = Path::new(&std::env::var("EXTISM_LIB")?).canonicalize()?;
    let folder = library.parent().ok_or("EXTISM_LIB is not a file")?;
    println!("cargo::rustc-link-arg={}", library.display());
    println!("cargo::rustc-link-arg=-Wl,-rpath,{}", folder.display());
    Ok(())
}
