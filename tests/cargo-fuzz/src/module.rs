//! Calls of WASI preview 1.

use wit_parser::abi::WasmType::{I32, I64};

use crate::dice::Dice;
use crate::puppet::{self, Import, MEMORY_BYTES, Order, SPARE, Script};

/// A letter for each argument: `f` a descriptor, `n` and `N` numbers of 32 and 64 bits, `R` rights, `*` an
/// address, and with their lengths `s` a string, `b` a buffer and `v` buffers. `p` is subscriptions, room for their
/// events, and their count.
const FUNCTIONS: [(&str, &str); 46] = [
    ("path_open", "fnsnRRn*"),
    ("args_get", "**"),
    ("args_sizes_get", "**"),
    ("clock_res_get", "n*"),
    ("clock_time_get", "nN*"),
    ("environ_get", "**"),
    ("environ_sizes_get", "**"),
    ("fd_advise", "fNNn"),
    ("fd_allocate", "fNN"),
    ("fd_close", "f"),
    ("fd_datasync", "f"),
    ("fd_fdstat_get", "f*"),
    ("fd_fdstat_set_flags", "fn"),
    ("fd_fdstat_set_rights", "fRR"),
    ("fd_filestat_get", "f*"),
    ("fd_filestat_set_size", "fN"),
    ("fd_filestat_set_times", "fNNn"),
    ("fd_pread", "fvN*"),
    ("fd_prestat_dir_name", "fb"),
    ("fd_prestat_get", "f*"),
    ("fd_pwrite", "fvN*"),
    ("fd_read", "fv*"),
    ("fd_readdir", "fbN*"),
    ("fd_renumber", "ff"),
    ("fd_seek", "fNn*"),
    ("fd_sync", "f"),
    ("fd_tell", "f*"),
    ("fd_write", "fv*"),
    ("path_create_directory", "fs"),
    ("path_filestat_get", "fns*"),
    ("path_filestat_set_times", "fnsNNn"),
    ("path_link", "fnsfs"),
    ("path_readlink", "fsb*"),
    ("path_remove_directory", "fs"),
    ("path_rename", "fsfs"),
    ("path_symlink", "sfs"),
    ("path_unlink_file", "fs"),
    ("poll_oneoff", "p*"),
    ("proc_exit", "n"),
    ("proc_raise", "n"),
    ("random_get", "b"),
    ("sched_yield", ""),
    ("sock_accept", "fn*"),
    ("sock_recv", "fvn**"),
    ("sock_send", "fvn*"),
    ("sock_shutdown", "fn"),
];

#[derive(Default)]
pub struct Calls;

impl Script for Calls {
    // A module can have host functions only as a plugin.
    const INVOKE: &[&str] = &["obey()"];

    fn guest() -> Vec<u8> {
        let types = |letter| match letter {
            'N' | 'R' => &[I64][..],
            's' | 'b' | 'v' => &[I32; 2],
            'p' => &[I32; 3],
            _ => &[I32],
        };
        let imports = FUNCTIONS.map(|(name, letters)| Import {
            module: "wasi_snapshot_preview1".into(),
            name: name.into(),
            parameters: letters.chars().flat_map(types).copied().collect(),
            result: (name != "proc_exit").then_some(I32),
        });
        puppet::module(&imports, r#"(export "obey" (func $obey))"#)
    }

    fn next(&mut self, dice: &mut Dice, _: &[u8]) -> Option<Order> {
        // Files have to be opened before most else is of interest.
        let mut order = Order::of(dice.below(FUNCTIONS.len() + 8).saturating_sub(8));
        FUNCTIONS[order.import].1.chars().for_each(|letter| argument(&mut order, letter, dice));
        (!dice.is_spent()).then_some(order)
    }
}

fn argument(order: &mut Order, letter: char, dice: &mut Dice) {
    match letter {
        'f' => order.arguments.push(descriptor(dice)),
        'n' | 'N' => order.arguments.push(dice.number()),
        'R' => order.arguments.push(dice.among(&[66, 2, 64, 0, (1 << 30) - 1, u64::MAX])),
        '*' => order.arguments.push(address(dice)),
        _ if letter == 'b' || (letter != 'p' && dice.rarely()) => {
            order.arguments.extend([address(dice), dice.number()])
        }
        's' => order.text(&dice.text()),
        'v' => {
            let count = dice.among(&[1, 1, 2, 3, 0]);
            let buffers = (0..count).flat_map(|_| [address(dice), dice.number()]);
            order.point_to(&Vec::from_iter(buffers.flat_map(|word| (word as u32).to_le_bytes())));
            order.arguments.push(count);
        }
        _ => {
            let count = dice.among(&[1, 1, 2, 3, 0]);
            order.point_to(&Vec::from_iter(
                (0..count).flat_map(|_| subscription(dice)).flat_map(u64::to_le_bytes),
            ));
            order.arguments.extend([address(dice), if dice.rarely() { dice.number() } else { count }]);
        }
    }
}

fn descriptor(dice: &mut Dice) -> u64 {
    dice.among(&[3, 5, 3, 5, 3, 5, 6, 6, 7, 4, 0, 1, 2, 8, u64::MAX])
}

fn address(dice: &mut Dice) -> u64 {
    match dice.rarely() {
        true => dice.among(&[SPARE + 1, MEMORY_BYTES - 4, MEMORY_BYTES, u32::MAX as usize - 7]) as u64,
        false => SPARE as u64,
    }
}

fn subscription(dice: &mut Dice) -> [u64; 6] {
    match dice.among(&[0, 0, 0, 1, 1, 2, 2, 3]) {
        0 => [1, 0, dice.number(), dice.number(), 0, dice.below(2) as u64],
        kind => [2, kind, descriptor(dice), 0, 0, 0],
    }
}
