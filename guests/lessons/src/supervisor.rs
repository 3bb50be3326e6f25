//! A worker whose connection breaks, and stays broken, in its first life.

use std::fs::File;
use std::thread::sleep;
use std::time::Duration;

use winddown_sdk::Result;

pub fn broken() -> Result {
    let connection = Connection::open();
    while let Err(error) = connection.deliver() {
        println!("{error}; starting over");
    }
    Ok(())
}

pub fn fixed() -> Result {
    let connection = Connection::open();
    connection.deliver() // An error ends the process, with status 1.
}

struct Connection {
    is_broken: bool,
}

impl Connection {
    fn open() -> Self {
        let is_first = File::create_new("/data/has-run").is_ok();
        Self { is_broken: is_first }
    }

    fn deliver(&self) -> Result {
        sleep(Duration::from_millis(300));
        if self.is_broken {
            return Err("the connection is broken".into());
        }
        println!("delivered");
        Ok(())
    }
}
