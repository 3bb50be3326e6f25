//! A timeline in the Trace Event format, which ui.perfetto.dev opens. Nothing is left out, however long it is.

use std::io::{self, Write};
use std::time::Duration;

use serde_json::{Value, json};

use super::timeline::{Fate, Group, Lane, Timeline};

impl Timeline {
    /// What every trace begins with.
    #[doc(hidden)]
    pub const PERFETTO_START: &str = r#"{"otherData":{"generator":"winddown"},"traceEvents":["#;

    /// Writes a trace with a process for each lane and a thread for each of its rows.
    pub fn write_perfetto(&self, mut output: impl Write) -> io::Result<()> {
        write!(output, "{}\n{}", Self::PERFETTO_START, name("process_name", 1, 1, "the story"))?;
        let mut emit = |event: Value| write!(output, ",\n{event}");
        for step in &self.steps {
            let mut event = instant(1, 1, &step.text, step.at);
            event["args"] = json!({ "details": step.details.join("\n") });
            emit(event)?;
        }
        // Perfetto takes a thread's id to be unique among all processes, as on Linux.
        let mut last_thread = 1;
        self.lanes().into_iter().try_for_each(|lane| self.trace(lane, &mut last_thread, &mut emit))?;
        output.write_all(b"\n]}\n").and_then(|()| output.flush())
    }

    fn trace(
        &self,
        lane: &Lane,
        thread: &mut u64,
        emit: &mut impl FnMut(Value) -> io::Result<()>,
    ) -> io::Result<()> {
        *thread += 1;
        let process = *thread;
        emit(name("process_name", process, process, &lane.name))?;
        emit(name("thread_name", process, process, "events"))?;
        for mark in lane.marks.iter().filter(|mark| mark.at <= self.end) {
            emit(instant(process, process, &mark.label, mark.at))?;
        }
        for group in Group::ALL {
            for bars in lane.rows(group, usize::MAX) {
                *thread += 1;
                emit(name("thread_name", process, *thread, group.heading().unwrap_or(&lane.name)))?;
                for bar in bars {
                    emit(json!({
                        "ph": "X", "pid": process, "tid": thread, "name": bar.label, "cat": bar.activity.name(),
                        "ts": microseconds(bar.from.at), "dur": microseconds(self.until(bar) - bar.from.at),
                        "args": { "fate": bar.fate.map(Fate::name) },
                    }))?;
                }
            }
        }
        Ok(())
    }
}

fn name(of: &str, process: u64, thread: u64, name: &str) -> Value {
    json!({ "ph": "M", "pid": process, "tid": thread, "name": of, "args": { "name": name } })
}

fn instant(process: u64, thread: u64, name: &str, at: Duration) -> Value {
    json!({ "ph": "i", "s": "t", "pid": process, "tid": thread, "name": name, "ts": microseconds(at) })
}

fn microseconds(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1e3
}
