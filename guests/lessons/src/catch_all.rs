//! A bank whose transfer fails half way.

use std::cell::Cell;
use std::fs;
use std::rc::Rc;
use std::time::Duration;

use winddown_sdk::{Result, fail, on_error, run, spawn, time};

pub fn broken() -> Result {
    run(async {
        on_error(|failure| {
            println!("carrying on after: {}", failure.error());
            Ok(())
        });
        do_business().await
    })
}

pub fn fixed() -> Result {
    run(async {
        on_error(|failure| {
            fail(failure.error()); // Say why, and then stop.
            Ok(())
        });
        do_business().await
    })
}

async fn do_business() -> Result {
    let accounts = Rc::new([Cell::new(100), Cell::new(0)]);
    spawn("transfer", transfer(accounts.clone(), 30));

    time::sleep(Duration::from_millis(400)).await;
    let total: u32 = accounts.iter().map(Cell::get).sum();
    fs::write("/data/total", total.to_string())?;
    println!("saved the books: {total} of 100 coins are left");
    Ok(())
}

async fn transfer(accounts: Rc<[Cell<u32>; 2]>, coins: u32) -> Result {
    let [from, to] = &*accounts;
    from.update(|balance| balance - coins);
    notify_payee().await?;
    to.update(|balance| balance + coins);
    Ok(())
}

async fn notify_payee() -> Result {
    time::sleep(Duration::from_millis(200)).await;
    Err("the payee has no address".into())
}
