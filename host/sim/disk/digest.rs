//! The arithmetic of fingerprints.
//!
//! A fingerprint is the sum, over all inodes, of a hash of what the inode holds times its *weight*,
//! which is the sum of the hashes of its paths. Being a sum, it follows a change by swapping one
//! term, so it is never computed from scratch.

use std::num::Wrapping;

use twox_hash::XxHash3_128;

pub(super) type Digest = Wrapping<u128>;

/// The weight of whatever no path leads to.
pub(super) const UNREACHABLE: Digest = Wrapping(0);

// Arbitrary odd numbers, which keep the kinds of inode apart.
const DIRECTORY: Digest = Wrapping(0x6a09_e667_f3bc_c908_b2fb_1366_ea95_7d3f);
const FILE: Digest = Wrapping(0xbb67_ae85_84ca_a73b_2574_2d70_78b8_3b89);
const SYMLINK: Digest = Wrapping(0x3c6e_f372_fe94_f82b_e739_80c0_b9db_9069);

/// A 128-bit hash of a disk's paths and contents, the same on every machine.
///
/// It ignores inode numbers, times, open handles, what is durable, and whether equal files are hard
/// links. It is not cryptographic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Fingerprint(pub(super) u128);

impl std::fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

pub(super) fn root_path(index: u64) -> Digest {
    path(DIRECTORY, &index.to_string())
}

/// The hash of the path to `name` in a directory of the given weight.
pub(super) fn path(directory: Digest, name: &str) -> Digest {
    if directory == UNREACHABLE { UNREACHABLE } else { keyed(directory.0, name.as_bytes()) | Wrapping(1) }
}

/// Trailing zeros are left out, so that written zeros and a hole hash alike.
pub(super) fn sector(index: u64, bytes: &[u8]) -> Digest {
    match bytes.iter().rposition(|&byte| byte != 0) {
        Some(last) => keyed(index.into(), &bytes[..=last]),
        None => Wrapping(0),
    }
}

pub(super) fn file(len: u64, sum_of_sectors: Digest) -> Digest {
    sum_of_sectors + FILE * Wrapping(u128::from(len) + 1)
}

pub(super) fn directory() -> Digest {
    DIRECTORY
}

pub(super) fn symlink(target: &str) -> Digest {
    keyed(SYMLINK.0, target.as_bytes())
}

fn keyed(key: u128, bytes: &[u8]) -> Digest {
    let pair = [key.to_le_bytes(), XxHash3_128::oneshot(bytes).to_le_bytes()];
    Wrapping(XxHash3_128::oneshot(pair.as_flattened()))
}
