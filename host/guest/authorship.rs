//! Tells the code that a guest's author wrote from the runtime, dependencies and generated bindings.

use crate::record::Frame;

/// The SDK never inlines this function, so it is found with names alone.
const EVENT_LOOP: &str = "winddown_sdk::event_loop::turn_until_exit";

const LIBRARY_PREFIXES: &[&str] = &[
    "__",
    "alloc::",
    "core::",
    "std::",
    "wasi_",
    "wasip2::",
    "winddown_lifecycle_",
    "winddown_sdk::",
    "wit_bindgen",
    "wstd::",
];

/// Bindings are generated into the author's own crate, under modules named after their packages.
const BINDING_MODULES: &[&str] = &["wasi::", "winddown::lifecycle::"];

const LIBRARY_PATHS: &[&str] = &[
    "/.cargo/",
    "/dlmalloc/",
    "/lib/c/",
    "/lib/libc/",
    "/lib/std/",
    "/rust/deps/",
    "/rustc/",
    "/rustlib/",
    "guests/sdk/src/",
    "libc-bottom-half",
    "libc-top-half",
    "wasi-libc",
    "wasisdk:",
    "winddown-sdk/src/",
];

/// The bindings that make a handle or wait. Inlined under line tables alone, they have only these names.
const BARE_BINDINGS: &[&str] = &[
    "accept",
    "block",
    "create_tcp_socket",
    "create_udp_socket",
    "new",
    "open_at",
    "poll",
    "resolve_addresses",
    "subscribe_duration",
    "subscribe_instant",
];

/// Marks the frames of a stack that are not the author's.
pub(super) fn mark_libraries(frames: &mut [Frame]) {
    // Go gives no source paths, and by name alone only the package `main` is surely the author's.
    let is_go =
        frames.iter().filter_map(|frame| frame.function.as_deref()).any(|name| name.starts_with("runtime."));
    for (depth, Frame { function, file, library, event_loop, .. }) in frames.iter_mut().enumerate() {
        let (function, file) = (function.as_deref().unwrap_or(""), file.as_deref().unwrap_or(""));
        *library |=
            if is_go { !function.starts_with("main.") } else { is_library(function, file, depth == 0) };
        *event_loop = function == EVENT_LOOP;
    }
}

/// `innermost` says that the frame is the top of its stack, where a binding would be.
fn is_library(function: &str, file: &str, innermost: bool) -> bool {
    let function = function.trim_start_matches('<');
    // C compilers rename the author's `main` to one of these.
    let is_main = ["__original_main", "__main_argc_argv"].contains(&function);
    let in_module = |module: &&str| {
        function.match_indices(module).any(|(at, _)| at == 0 || function[..at].ends_with("::"))
    };
    let is_bare_binding = BARE_BINDINGS.contains(&function) || function.starts_with("blocking_");

    LIBRARY_PATHS.iter().any(|part| file.contains(part))
        || (!is_main && LIBRARY_PREFIXES.iter().any(|prefix| function.starts_with(prefix)))
        || BINDING_MODULES.iter().any(in_module)
        || (innermost && is_bare_binding && !file.is_empty())
}
