//! The flags that set a scenario's settings.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use winddown::Signal;
use winddown::scenario::{
    Dir, DiskModel, Grace, Guest, Invocation, Net, Policy, Restart, Scenario, Size, Span, Trigger, Variable,
    count,
};

/// Copies flags to the settings of the same names. Lists are added to, and the rest replace.
macro_rules! apply {
    ($flags:expr => $settings:expr; replace $($single:ident)*; extend $($list:ident)*) => {
        // Destructured, so that a flag that is not applied does not compile.
        let Self { $($single,)* $($list,)* } = $flags;
        $(if let Some(value) = $single {
            $settings.$single = value.clone().into();
        })*
        $($settings.$list.extend_from_slice($list);)*
    };
}

pub(crate) use apply;

/// A guest or a scenario file, and the flags that change it.
#[derive(clap::Args)]
pub struct Subject {
    /// A .wasm or .wat file, which is a WASI preview 1 module or a WASI 0.2 component, or a .toml scenario
    #[arg(value_name = "GUEST")]
    pub file: PathBuf,

    /// The guest's arguments. Put `--` before any that begin with a dash
    args: Vec<String>,

    #[command(flatten)]
    overrides: Overrides,
}

/// Flags that change a scenario. A guest's flags apply to every guest.
#[derive(clap::Args)]
pub struct Overrides {
    #[command(flatten)]
    guest: GuestFlags,

    #[command(flatten)]
    locks: LockFlags,

    #[command(flatten)]
    whole: ScenarioFlags,
}

impl Overrides {
    pub fn applied_to(&self, mut scenario: Scenario) -> Scenario {
        self.whole.apply(&mut scenario);
        scenario.lock_dir = self.locks.folder().or(scenario.lock_dir);
        scenario.guests.iter_mut().for_each(|guest| self.guest.apply(guest));
        scenario
    }
}

pub fn is_scenario(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
}

impl Subject {
    pub fn scenario(&self) -> Result<Scenario> {
        let mut scenario =
            if is_scenario(&self.file) { Scenario::load(&self.file)? } else { Guest::new(&self.file).into() };
        ensure!(
            self.args.is_empty() || scenario.guests.len() == 1,
            "the scenario has several guests, so whose arguments these are is unclear; put them in its `args`"
        );
        scenario.guests[0].args.extend_from_slice(&self.args);
        Ok(self.overrides.applied_to(scenario))
    }
}

#[derive(clap::Args)]
struct ScenarioFlags {
    /// Send a signal: TERM@200ms, INT@ready, TERM@ready+50ms, STOP@done, KILL@fuel:5000. Simulated, also
    /// @call:12, and the faults POWER, EIO, ENOSPC, NOMEM and FREEZE:5s
    #[arg(long, value_name = "SIG@WHEN", help_heading = "Stopping")]
    send: Vec<Trigger>,

    /// The source of all randomness [default: 0]
    #[arg(long, value_name = "N", value_parser = count::<u64>, help_heading = "Simulation")]
    seed: Option<u64>,
    /// What a sync promises about names: `linux` or `posix` [default: linux]
    #[arg(long, value_name = "MODEL", help_heading = "Simulation")]
    disk_model: Option<DiskModel>,
    /// The size of the disk [default: 1GiB]
    #[arg(long, value_name = "SIZE", help_heading = "Simulation")]
    max_disk: Option<Size>,
    /// Kill what is still running at this time [default: 24h]
    #[arg(long, value_name = "DURATION", help_heading = "Simulation")]
    horizon: Option<Span>,
    /// Kill what is still running after this much fuel [default: 20000000000]
    #[arg(long, value_name = "N", value_parser = count::<u64>, help_heading = "Simulation")]
    horizon_fuel: Option<u64>,
}

impl ScenarioFlags {
    fn apply(&self, scenario: &mut Scenario) {
        apply!(self => scenario; replace seed disk_model max_disk horizon horizon_fuel; extend send);
    }
}

#[derive(clap::Args)]
pub struct LockFlags {
    /// Where winddown processes queue for locks [default: a folder for each user, in /tmp]
    #[arg(
        long,
        value_name = "DIR",
        value_hint = clap::ValueHint::DirPath,
        env = "WINDDOWN_LOCK_DIR",
        hide_env_values = true,
        help_heading = "Supervision"
    )]
    lock_dir: Option<OsString>,
}

impl LockFlags {
    pub fn folder(&self) -> Option<PathBuf> {
        unless_empty(self.lock_dir.as_ref())
    }
}

/// A variable that is set to nothing counts as unset.
pub fn unless_empty(path: Option<&OsString>) -> Option<PathBuf> {
    path.filter(|path| !path.is_empty()).map(PathBuf::from)
}

#[derive(clap::Args)]
pub struct GuestFlags {
    /// Call a plugin's export and print the result, with values in WAVE: 'add(1, 2)'. Repeat it for more calls
    #[arg(long, value_name = "CALL")]
    invoke: Vec<Invocation>,

    /// Take the stop and restart rules of `docker`, `kubernetes`, `systemd`, `lambda` or `pm2`
    #[arg(long, value_name = "NAME", help_heading = "Stopping")]
    policy: Option<Policy>,
    /// What STOP, or a real TERM to winddown, sends the guest [default: TERM]
    #[arg(long, value_name = "SIG", help_heading = "Stopping")]
    stop_signal: Option<Signal>,
    /// From the start of a drain to the kill, or `none` to wait for ever [default: 10s]
    #[arg(long, value_name = "DURATION", help_heading = "Stopping")]
    grace: Option<Grace>,
    /// The longest drain that the guest can extend to [default: the grace]
    #[arg(long, value_name = "DURATION", help_heading = "Stopping")]
    max_grace: Option<Grace>,
    /// The fuel that a drain may burn before the kill
    #[arg(long, value_name = "N", value_parser = count::<u64>, help_heading = "Stopping")]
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
    #[arg(long, value_name = "WHEN", help_heading = "Supervision")]
    restart: Option<Restart>,
    /// The wait before the first restart, which doubles with each one in a row [default: 100ms]
    #[arg(long, value_name = "DURATION", help_heading = "Supervision")]
    restart_delay: Option<Span>,
    /// The longest wait before a restart [default: 30s]
    #[arg(long, value_name = "DURATION", help_heading = "Supervision")]
    max_restart_delay: Option<Span>,
    /// A life this long resets the wait and the count of restarts [default: 10s]
    #[arg(long, value_name = "DURATION", help_heading = "Supervision")]
    restart_reset: Option<Span>,
    /// Give up after this many restarts in a row [default: 5]
    #[arg(long, value_name = "N", value_parser = count::<u32>, help_heading = "Supervision")]
    max_restarts: Option<u32>,
    /// Count the restarts within this much time, in place of those in a row
    #[arg(long, value_name = "DURATION", help_heading = "Supervision")]
    restart_window: Option<Span>,
    /// Kill a life that is not ready after this long
    #[arg(long, value_name = "DURATION", help_heading = "Supervision")]
    start_timeout: Option<Span>,
    /// Kill a life that, once ready, goes this long without a heartbeat
    #[arg(long, value_name = "DURATION", help_heading = "Supervision")]
    watchdog: Option<Span>,

    /// The sum of the guest's memories and tables [default: 1GiB]
    #[arg(long, value_name = "SIZE", help_heading = "Limits")]
    max_memory: Option<Size>,
    /// Files, sockets, streams, timers and tasks held at once [default: 100000]
    #[arg(long, value_name = "N", value_parser = count::<u32>, help_heading = "Limits")]
    max_handles: Option<u32>,
    /// The size of the guest's file [default: 256MiB]
    #[arg(long, value_name = "SIZE", help_heading = "Limits")]
    max_guest_size: Option<Size>,
}

impl GuestFlags {
    pub fn apply(&self, guest: &mut Guest) {
        self.policy.into_iter().for_each(|policy| guest.adopt(policy));
        apply! {
            self => guest;
            replace policy stop_signal restart_window start_timeout watchdog
                grace max_grace drain_fuel explain_after stdin restart restart_delay max_restart_delay
                restart_reset max_restarts max_memory max_handles max_guest_size;
            extend invoke dir read_only_dir env allow_net
        }
    }
}
