//! Works through jobs until it is told to stop, and finishes the one in hand first.

use std::thread::sleep;
use std::time::Duration;

use examples::process;
use examples::signals::{Listener, Signal};
use examples::work::Task;

fn main() {
    let stop = Listener::new(&[Signal::Terminate, Signal::Interrupt]);
    process::ready();

    let mut done = 0;
    while stop.next().is_none() {
        let job = format!("job {}", done + 1);
        let task = Task::new(&job);
        println!("{job}: started");
        sleep(Duration::from_millis(200));
        println!("{job}: finished");
        Task::finish(task);
        done += 1;
    }
    println!("stopped cleanly, with {done} done and none lost");
}
