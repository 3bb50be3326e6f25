//! For each line `BYTES CALLS` on standard input, prints the nanoseconds that such echoes take in all.

use std::ffi::{c_char, c_void};
use std::ptr::null_mut;
use std::time::Instant;

// Extism's own build of its runtime has only a C interface, which is why this is unsafe.
unsafe extern "C" {
    fn extism_plugin_new(
        manifest: *const u8,
        length: u64,
        functions: *mut c_void,
        function_count: u64,
        with_wasi: bool,
        error: *mut *mut c_char,
    ) -> *mut c_void;
    fn extism_plugin_call(plugin: *mut c_void, name: *const c_char, input: *const u8, length: u64) -> i32;
    fn extism_plugin_output_length(plugin: *mut c_void) -> u64;
    fn extism_plugin_output_data(plugin: *mut c_void) -> *const u8;
}

struct Echo(*mut c_void);

impl Echo {
    fn load() -> Self {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/echo.wat");
        let manifest = format!(r#"{{"wasm": [{{"path": {path:?}}}], "timeout_ms": 30000}}"#);
        // SAFETY: the manifest is as long as is said, and the functions and the error are optional.
        let plugin = unsafe {
            extism_plugin_new(manifest.as_ptr(), manifest.len() as u64, null_mut(), 0, false, null_mut())
        };
        assert!(!plugin.is_null(), "Extism cannot load {path}");
        Self(plugin)
    }

    fn call(&mut self, input: &[u8]) -> Vec<u8> {
        // SAFETY: the plugin is never freed, and its output is copied before the next call.
        unsafe {
            assert_eq!(extism_plugin_call(self.0, c"echo".as_ptr(), input.as_ptr(), input.len() as u64), 0);
            let length = extism_plugin_output_length(self.0) as usize;
            std::slice::from_raw_parts(extism_plugin_output_data(self.0), length).to_vec()
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut echo = Echo::load();
    for line in std::io::stdin().lines() {
        let line = line?;
        let (bytes, calls) = line.split_once(' ').ok_or("expected BYTES CALLS")?;
        let (input, calls) = (vec![7; bytes.parse()?], calls.parse::<u32>()?);
        assert!(echo.call(&input) == input);
        let began = Instant::now();
        (0..calls).for_each(|_| drop(std::hint::black_box(echo.call(&input))));
        println!("{}", began.elapsed().as_nanos());
    }
    Ok(())
}
