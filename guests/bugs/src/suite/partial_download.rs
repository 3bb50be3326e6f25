//! A partial file is taken as complete.
//!
//! A download goes straight to its name in the cache, and is skipped if that name exists. Once interrupted,
//! it is never finished.
//!
//! The fix is to rename it into place when it is complete.

use std::fs::{self, File};
use std::io::{self, Write};
use std::net::TcpStream;

use crate::Variant::{self, Broken, Fixed};
use crate::plumbing::files;

const CACHED: &str = "/data/image";

pub fn run(variant: Variant) -> io::Result<()> {
    if !fs::exists(CACHED)? {
        match variant {
            Broken => download(&mut File::create(CACHED)?)?,
            Fixed => files::save_with(CACHED, download)?,
        }
    }
    println!("{CACHED}");
    Ok(())
}

fn download(file: &mut File) -> io::Result<()> {
    let mut registry = TcpStream::connect("127.0.0.1:5000")?;
    registry.write_all(b"get image\n")?;
    io::copy(&mut registry, file).map(drop)
}
