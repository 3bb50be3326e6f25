//! The flags that set a guest's settings.

use std::path::PathBuf;

use winddown::scenario::{Dir, Grace, Guest, Net, Restart, Size, Span, Variable};

#[derive(clap::Args)]
pub struct GuestFlags {
    /// From the start of a drain to the kill, or `none` to wait for ever [default: 10s]
    #[arg(long, value_name = "DURATION", help_heading = "Stopping")]
    grace: Option<Grace>,
    /// The longest drain that the guest can extend to [default: the grace]
    #[arg(long, value_name = "DURATION", help_heading = "Stopping")]
    max_grace: Option<Grace>,
    /// The fuel that a drain may burn before the kill
    #[arg(long, value_name = "N", help_heading = "Stopping")]
    drain_fuel: Option<u64>,
    /// Say what the guest is waiting for once it has only slept and polled for this long
    #[arg(long, value_name = "DURATION", help_heading = "Stopping")]
    explain_after: Option<Span>,

    /// Grant a folder
    #[arg(long, value_name = "HOST[::GUEST]", help_heading = "Grants")]
    dir: Vec<Dir>,
    /// Grant a folder for reading only
    #[arg(long, value_name = "HOST[::GUEST]", help_heading = "Grants")]
    read_only_dir: Vec<Dir>,
    /// Set a variable, or pass on the host's
    #[arg(long, value_name = "NAME[=VALUE]", help_heading = "Grants")]
    env: Vec<Variable>,
    /// Grant the network: `loopback`, `all`, an IP address, or one with a port
    #[arg(long, value_name = "WHERE", help_heading = "Grants")]
    allow_net: Vec<Net>,
    /// Give each life this file as its standard input
    #[arg(long, value_name = "FILE", help_heading = "Grants")]
    stdin: Option<PathBuf>,

    /// When to start the guest again: `never`, `on-failure` or `always` [default: never]
    #[arg(long, value_name = "WHEN", help_heading = "Restarts")]
    restart: Option<Restart>,
    /// The wait before the first restart, which doubles with each one in a row [default: 100ms]
    #[arg(long, value_name = "DURATION", help_heading = "Restarts")]
    restart_delay: Option<Span>,
    /// The longest wait before a restart [default: 30s]
    #[arg(long, value_name = "DURATION", help_heading = "Restarts")]
    max_restart_delay: Option<Span>,
    /// A life this long resets the wait and the count of restarts [default: 10s]
    #[arg(long, value_name = "DURATION", help_heading = "Restarts")]
    restart_reset: Option<Span>,
    /// Give up after this many restarts in a row [default: 5]
    #[arg(long, value_name = "N", help_heading = "Restarts")]
    max_restarts: Option<u32>,

    /// The sum of the guest's memories and tables [default: 1GiB]
    #[arg(long, value_name = "SIZE", help_heading = "Limits")]
    max_memory: Option<Size>,
    /// Files, sockets, streams, timers and tasks held at once [default: 100000]
    #[arg(long, value_name = "N", help_heading = "Limits")]
    max_handles: Option<u32>,
    /// The size of the guest's file [default: 256MiB]
    #[arg(long, value_name = "SIZE", help_heading = "Limits")]
    max_guest_size: Option<Size>,
}

impl GuestFlags {
    /// Lists are added to, and everything else that was given is replaced.
    pub fn apply(&self, guest: &mut Guest) {
        macro_rules! apply {
            (replace $($single:ident)*; extend $($list:ident)*) => {
                // Destructured, so that a flag that is not applied does not compile.
                let Self { $($single,)* $($list,)* } = self;
                $(if let Some(value) = $single {
                    guest.$single = value.clone().into();
                })*
                $(guest.$list.extend_from_slice($list);)*
            };
        }
        apply! {
            replace grace max_grace drain_fuel explain_after stdin restart restart_delay max_restart_delay
                restart_reset max_restarts max_memory max_handles max_guest_size;
            extend dir read_only_dir env allow_net
        }
    }
}
