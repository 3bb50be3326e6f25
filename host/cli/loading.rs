//! The compile cache's place, and a spinner for slow compiles.

use std::ffi::OsString;
use std::io::IsTerminal;
use std::sync::{Mutex, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use winddown::report::Plain;
use winddown::{Compiling, Loader};

use crate::flags::unless_empty;
use crate::progress::{Line, REDRAW};

/// A compile that is over sooner than this is not worth a mention.
const NOTICEABLE: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
#[command(next_help_heading = "Compile cache")]
pub struct CacheFlags {
    /// Where compiled guests are kept [default: winddown in the user's cache folder]
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath, env = "WINDDOWN_CACHE_DIR", hide_env_values = true)]
    cache_dir: Option<OsString>,

    /// Compile afresh and keep nothing
    #[arg(long)]
    no_cache: bool,
}

impl CacheFlags {
    pub fn loader(&self) -> Loader {
        let folder =
            unless_empty(self.cache_dir.as_ref()).or_else(|| Some(dirs::cache_dir()?.join("winddown")));
        let loader = match folder.filter(|_| !self.no_cache) {
            Some(folder) => Loader::default().cache(folder),
            None => Loader::default(),
        };
        // In a log or a pipe, a run that ends well says nothing.
        if !std::io::stderr().is_terminal() {
            return loader;
        }
        let spinner = Mutex::new(None);
        loader.on_compile(move |step| {
            if let Ok(mut spinner) = spinner.lock() {
                *spinner = match step {
                    Compiling::Began(path) => {
                        Some(Spinner::start(Plain(&path.to_string_lossy()).to_string()))
                    }
                    Compiling::Finished => None,
                };
            }
        })
    }
}

/// Spins until it is dropped, and leaves no trace.
struct Spinner {
    stop: mpsc::Sender<()>,
    thread: Option<JoinHandle<()>>,
}

impl Spinner {
    fn start(file: String) -> Self {
        let (stop, stopped) = mpsc::channel();
        let spin = move || {
            let (line, mut pause) = (Line::new(), NOTICEABLE);
            while stopped.recv_timeout(pause) == Err(mpsc::RecvTimeoutError::Timeout) {
                line.bar.set_message(format!("compiling {file}"));
                line.bar.tick();
                pause = REDRAW;
            }
        };
        Self { stop, thread: thread::Builder::new().spawn(spin).ok() }
    }
}

impl Drop for Spinner {
    fn drop(&mut self) {
        let _ = self.stop.send(());
        let _ = self.thread.take().map(JoinHandle::join);
    }
}
