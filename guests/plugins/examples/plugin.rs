//! A plugin with hooks and a world of its own.
#![expect(clippy::too_many_arguments, reason = "the bindings flatten a record into parameters")]

use plugins::Hooks;

wit_bindgen::generate!({ path: "tools.wit" });

struct Tools;

impl Guest for Tools {
    fn echo(bytes: Vec<u8>) -> Vec<u8> {
        bytes
    }

    fn mirror(sample: Sample) -> Sample {
        sample
    }

    fn count() -> u32 {
        plugins::count()
    }

    fn obey(order: String) {
        plugins::obey(&order).unwrap();
    }
}

export!(Tools);
plugins::bindings::export!(Hooks with_types_in plugins::bindings);
