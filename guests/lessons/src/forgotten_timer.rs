//! A short job, with a timer that sends metrics every minute.

use std::time::Duration;

use winddown_sdk::{Result, Work, run, time};

const MINUTE: Duration = Duration::from_secs(60);

pub fn broken() -> Result {
    run(async {
        time::every("metrics", MINUTE, send_metrics);
        write_report().await
    })
}

pub fn fixed() -> Result {
    run(async {
        time::every("metrics", MINUTE, send_metrics).unref();
        write_report().await
    })
}

async fn write_report() -> Result {
    let report = Work::begin("the report");
    time::sleep(Duration::from_millis(300)).await;
    report.finish();
    println!("all done");
    Ok(())
}

async fn send_metrics() -> Result {
    println!("sent the metrics");
    Ok(())
}
