//! File operations that outlive their guest.
//!
//! Wasmtime runs them on tokio's blocking threads, which dropping a store cannot stop, and gives no handle to
//! them. But each holds a reference to its file, so they are over once the files are closed.

use std::fs::File;
use std::sync::{Arc, Weak};
use std::time::Duration;

use wasmtime::component::ResourceTable;
use wasmtime_wasi::filesystem::Descriptor;

const FIRST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

/// The files that operations may still be using.
#[derive(Clone, Default)]
pub(crate) struct Operations(Vec<Weak<File>>);

impl Operations {
    pub(super) fn watch(&mut self, descriptor: &Descriptor) {
        let file = Arc::downgrade(match descriptor {
            Descriptor::File(file) => &file.file,
            Descriptor::Dir(folder) => &folder.dir,
        });
        // Making room before growing keeps the list in proportion to the files that are open.
        if self.0.len() == self.0.capacity() {
            self.0.retain(|file| file.strong_count() > 0);
            self.0.sort_unstable_by_key(Weak::as_ptr);
            self.0.dedup_by_key(|file| file.as_ptr());
            self.0.reserve(self.0.len());
        }
        self.0.push(file);
    }

    pub(super) fn watch_all(&mut self, table: &mut ResourceTable) {
        table.iter_mut().filter_map(|handle| handle.downcast_ref()).for_each(|file| self.watch(file));
    }

    /// This means something only once the store is gone.
    pub(crate) fn are_over(&self) -> bool {
        self.0.iter().all(|file| file.strong_count() == 0)
    }

    pub(crate) async fn over(&self) {
        let mut pause = FIRST_PAUSE;
        while !self.are_over() {
            tokio::time::sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }
}
