//! A folder's listing, for both worlds. It is read whole, so it counts among the guest's buffers.

use wasmtime::Result;
use wasmtime::component::Resource;
use wasmtime_wasi::p2::bindings::filesystem::types::{DirectoryEntry, ErrorCode};

use super::bind::{Interface, delete};
use super::{State, World};

type Entry = Result<DirectoryEntry, ErrorCode>;

pub(crate) struct Listing(std::vec::IntoIter<Entry>);

impl Listing {
    /// Defines `directory-entry-stream`. The world defines `read-directory`, with [`Self::open`].
    pub(crate) fn define<W: World>(types: &mut Interface<'_, W>) -> Result<()> {
        types.resource::<Self>("directory-entry-stream", delete)?;
        types.function(
            "[method]directory-entry-stream.read-directory-entry",
            |state, (listing,): (Resource<Self>,)| {
                Ok(state.world.table().get_mut(&listing)?.0.next().transpose())
            },
        )
    }

    pub(crate) fn open<W: World>(state: &mut State<W>, entries: Vec<Entry>) -> Result<Resource<Self>> {
        let names: usize = entries.iter().flatten().map(|entry| entry.name.len()).sum();
        let bytes = names + size_of_val(&entries[..]);
        let listing = state.world.table().push(Self(entries.into_iter()))?;
        state.context.buffer(listing.rep(), bytes);
        Ok(listing)
    }
}
