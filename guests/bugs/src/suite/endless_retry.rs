//! A retry loop ignores the shutdown.
//!
//! The recorder retries a failed write for ever, and looks for a signal only between frames. On a full
//! disk it cannot be stopped.
//!
//! The fix is to let a signal end the retries.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::thread::sleep;
use std::time::Duration;

use winddown_sdk::{Signal, Signals};

use crate::Variant::{self, Fixed};

const RECORDING: &str = "/data/recording";
const FRAMES: u8 = 4;
const FRAME_BYTES: usize = 64;

pub fn run(variant: Variant) -> io::Result<()> {
    let stop = Signals::new(Signal::STOP);
    File::create(RECORDING)?;

    for frame in 0..FRAMES {
        while let Err(error) = write_frame(frame) {
            eprintln!("retrying frame {frame}: {error}");
            sleep(Duration::from_secs(1));
            if variant == Fixed && stop.check().is_some() {
                return Err(error);
            }
        }
        if stop.sleep(Duration::from_millis(40)).is_some() {
            break;
        }
    }
    Ok(())
}

fn write_frame(frame: u8) -> io::Result<()> {
    // A failed attempt closes the file's stream, and may have written a part of the frame.
    let mut recording = File::options().write(true).open(RECORDING)?;
    recording.seek(SeekFrom::Start(u64::from(frame) * FRAME_BYTES as u64))?;
    recording.write_all(&[b'a' + frame; FRAME_BYTES])
}
