//! Does one job under a lock. `examples/locks` runs several at once, to compare ways of locking.
//!
//! `LOCK` names the way. `START`, `WORK` and `STALL` are milliseconds: before it asks for the lock, for its
//! job, and between looking and acting, which is where a busy machine might pause it.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::thread::sleep;
use std::time::Duration;
use std::{env, io};

use winddown_sdk::{Lock, Result, checks};

const LOCK_FILE: &str = "data/lock";
const JOB_FILE: &str = "data/job";
const STEP: Duration = Duration::from_millis(50);
/// The age at which a lock file is taken to be stale, and the length of a lease.
const PATIENCE: Duration = Duration::from_millis(500);

fn main() -> Result {
    sleep(setting("START"));
    match env::var("LOCK")?.as_str() {
        "locks" => return with_lock(Lock::new("job")),
        "lease" => return with_lock(Lock::new("job").lease(PATIENCE)),
        "create" => retry(create)?,
        "check-then-create" => retry(check_then_create)?,
        "break-by-age" => retry(|| break_if_stale().and_then(|_| create()))?,
        "break-or-create" if break_if_stale()? => return Ok(()),
        "break-or-create" => retry(create)?,
        other => return Err(format!("`{other}` is not a way of locking").into()),
    }
    work(|| Ok(()))?;
    Ok(fs::remove_file(LOCK_FILE).inspect_err(|_| println!("finds its lock file gone"))?)
}

fn with_lock(lock: Lock) -> Result {
    let guard = lock.wait()?;
    work(|| Ok(guard.renew().inspect_err(|_| println!("finds its lease over"))?))
}

/// Signs the job, and checks at the end that no other holder has signed it since.
fn work(keep_lock: impl Fn() -> Result) -> Result {
    println!("holds");
    let signature = wasip2::random::random::get_random_bytes(16);
    fs::write(JOB_FILE, &signature)?;
    for _ in 0..setting("WORK").as_millis() / STEP.as_millis() {
        sleep(STEP);
        keep_lock()?;
    }
    checks::always(fs::read(JOB_FILE)? == signature, "one holder at a time");
    println!("releases");
    Ok(())
}

fn retry(attempt: impl Fn() -> io::Result<bool>) -> io::Result<()> {
    while !attempt()? {
        sleep(STEP);
    }
    Ok(())
}

fn create() -> io::Result<bool> {
    match File::create_new(LOCK_FILE) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
        created => created.map(|_| true),
    }
}

fn check_then_create() -> io::Result<bool> {
    if fs::exists(LOCK_FILE)? {
        return Ok(false);
    }
    println!("sees it free");
    sleep(setting("STALL"));
    File::create(LOCK_FILE).map(|_| true)
}

fn break_if_stale() -> io::Result<bool> {
    let made = fs::metadata(LOCK_FILE).and_then(|file| file.modified());
    let is_stale = made.is_ok_and(|made| made.elapsed().is_ok_and(|age| age > PATIENCE));
    if is_stale {
        println!("sees it stale");
        sleep(setting("STALL"));
        fs::remove_file(LOCK_FILE)?;
        println!("breaks it");
    }
    Ok(is_stale)
}

fn setting(name: &str) -> Duration {
    Duration::from_millis(env::var(name).ok().and_then(|text| text.parse().ok()).unwrap_or(0))
}
