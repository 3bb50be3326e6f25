//! Two parts of one program, each with its own cleanup.

use std::future::pending;
use std::{fs, io};

use winddown_sdk::{Result, on_cleanup, process, run};

pub fn broken() -> Result {
    run(async {
        on_cleanup("save the draft", async |_| Ok(save_draft()?));
        on_cleanup("close the window", async |_| {
            println!("closed the window");
            process::exit(0)
        });
        pending().await
    })
}

pub fn fixed() -> Result {
    run(async {
        on_cleanup("save the draft", async |_| Ok(save_draft()?));
        on_cleanup("close the window", async |_| {
            println!("closed the window");
            Ok(())
        });
        pending().await
    })
}

fn save_draft() -> io::Result<()> {
    fs::write("/data/draft", "an hour's work")?;
    println!("saved the draft");
    Ok(())
}
