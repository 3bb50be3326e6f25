//! Events as lines of text.

use std::fmt::Write;
use std::time::Duration;

use anstyle::{AnsiColor, Style};

use super::timeline::Tone;
use super::words::{self, Plain, count, list, roughly};
use crate::Signal;
use crate::record::request::Outcome;
use crate::record::{Cause, Drained, Ending, Event, Kind, Release, Stream};

const GOOD: Style = AnsiColor::Green.on_default();
pub(super) const NOTICE: Style = AnsiColor::Yellow.on_default();
pub(super) const BAD: Style = AnsiColor::Red.on_default().bold();
pub(super) const PLAIN: Style = Style::new();
pub(super) const DIM: Style = Style::new().dimmed();

/// How many handles, frames or labels a live report shows. The record has the rest.
const MAX_SHOWN_LIVE: usize = 20;

impl From<Tone> for Style {
    fn from(tone: Tone) -> Self {
        match tone {
            Tone::Plain => PLAIN,
            Tone::Good => GOOD,
            Tone::Notice => NOTICE,
            Tone::Bad => BAD,
        }
    }
}

/// Turns events into text for a terminal. The text has ANSI styles, for `anstream` to keep or strip.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Terminal {
    /// What someone watching a run needs: nothing about one that ends well without being stopped.
    Live,
    /// Every event, with its time.
    Timeline,
}

/// A headline and the lines under it.
struct Story {
    style: Style,
    headline: String,
    details: Vec<String>,
}

fn story(style: Style, headline: impl Into<String>) -> Story {
    Story { style, headline: headline.into(), details: Vec::new() }
}

impl Terminal {
    /// The whole lines that tell of `event`, if this view tells of it.
    pub fn render(self, event: &Event) -> Option<String> {
        if !self.tells_of(event) {
            return None;
        }
        let Story { style, headline, details } = self.tell(event);
        let (mut text, indent) = match self {
            Self::Live => (format!("{DIM}winddown:{DIM:#} "), 2),
            Self::Timeline => (format!("{DIM}{:>11.6}s{DIM:#}  ", event.at.as_secs_f64()), 16),
        };
        text += &words::subject(event);
        let _ = writeln!(text, "{style}{headline}{style:#}");
        for line in details {
            let _ = writeln!(text, "{:indent$}{line}", "");
        }
        Some(text)
    }

    pub(super) fn tells_of(self, event: &Event) -> bool {
        self == Self::Timeline || is_notable(&event.kind)
    }

    /// Whether an event is good or bad, what its guest did, and the lines under that.
    pub(super) fn parts(self, event: &Event) -> (Tone, String, Vec<String>) {
        let Story { style, headline, details } = self.tell(event);
        let tone = [Tone::Good, Tone::Notice, Tone::Bad].into_iter().find(|tone| style == Style::from(*tone));
        (tone.unwrap_or(Tone::Plain), headline, details)
    }

    /// What an event's guest did, with no styles.
    pub(crate) fn headline(self, event: &Event) -> String {
        super::text::unstyled(&self.tell(event).headline)
    }

    /// The lines under an event's headline.
    pub(super) fn details(self, event: &Event) -> Vec<String> {
        self.tell(event).details
    }

    fn tell(self, event: &Event) -> Story {
        match &event.kind {
            Kind::Started { life: 1 } => story(PLAIN, "started"),
            Kind::Started { life } => story(PLAIN, format!("started life {life}")),
            Kind::Ready => story(PLAIN, "is ready"),
            Kind::Signal { signal, heard: true } => story(NOTICE, format!("was sent {signal}")),
            Kind::Signal { signal: Signal::Kill, .. } => story(NOTICE, "was sent KILL"),
            Kind::Signal { signal, heard: false } => {
                story(NOTICE, format!("was sent {signal}, and has no listener for it"))
            }
            Kind::SignalRead { signal } => story(PLAIN, format!("read {signal}")),
            Kind::SignalsDiscarded { signals } => story(
                NOTICE,
                format!("dropped a listener without reading {}", list(signals.iter().take(self.most()))),
            ),
            Kind::Stopping { reason } => story(BAD, format!("is stopping after a fault: {}", Plain(reason))),
            Kind::Draining { grace, fuel } => {
                let budgets: Vec<_> =
                    grace.map(roughly).into_iter().chain(fuel.map(|fuel| format!("{fuel} fuel"))).collect();
                match budgets.is_empty() {
                    true => story(NOTICE, "is draining, with no deadline"),
                    false => story(NOTICE, format!("is draining, with {} to finish", budgets.join(" and "))),
                }
            }
            Kind::Extended { grace } => story(NOTICE, format!("extended its drain to {}", roughly(*grace))),
            Kind::TaskStarted(task) => story(PLAIN, format!("began \"{}\"", Plain(&task.label))),
            Kind::TaskFinished(task) => story(PLAIN, format!("finished \"{}\"", Plain(&task.label))),
            Kind::TaskLost(task) => story(BAD, format!("dropped \"{}\" unfinished", Plain(&task.label))),
            Kind::LockWaiting { name, holder } => story(
                PLAIN,
                format!("is waiting for lock \"{}\"{}", Plain(name), words::held_by(holder.as_deref())),
            ),
            Kind::LockAbandoned { name } => {
                story(PLAIN, format!("gave up waiting for lock \"{}\"", Plain(name)))
            }
            Kind::LockGranted { name, token } => {
                story(PLAIN, format!("was granted lock \"{}\", with token {token}", Plain(name)))
            }
            Kind::LockReleased { name, reason, .. } => match reason {
                Release::Dropped => story(PLAIN, format!("released lock \"{}\"", Plain(name))),
                Release::Ended => story(PLAIN, format!("has ended, which frees lock \"{}\"", Plain(name))),
                Release::Expired => {
                    story(NOTICE, format!("lost lock \"{}\", as its lease ran out", Plain(name)))
                }
            },
            Kind::LockCycle { guests, locks } => {
                let links = guests.iter().zip(locks).zip(guests.iter().cycle().skip(1)).take(self.most());
                let links = links.map(|((guest, lock), holder)| {
                    format!("{} waits for \"{}\"{}", Plain(guest), Plain(lock), words::held_by(Some(holder)))
                });
                Story { details: links.collect(), ..story(BAD, "is in a cycle of waits for locks") }
            }
            Kind::NotStarted { dependency } => {
                story(BAD, format!("was not started, as {} never became ready", Plain(dependency)))
            }
            Kind::Check { name, always: true, .. } => {
                story(BAD, format!("failed the check \"{}\"", Plain(name)))
            }
            Kind::Check { name, held, .. } => story(PLAIN, format!("found \"{}\" to be {held}", Plain(name))),
            Kind::Denied { what, grant } => {
                let advice = grant
                    .as_ref()
                    .map(|grant| format!("; allow it with {}", Plain(grant)))
                    .unwrap_or_default();
                story(NOTICE, format!("was denied {}{advice}", Plain(what)))
            }
            Kind::NotSimulated { what } => {
                story(NOTICE, format!("was denied {}, which is not simulated", Plain(what)))
            }
            Kind::IoFailed { error, operation, path } => {
                story(NOTICE, format!("failed to {} {} with {error}", Plain(operation), Plain(path)))
            }
            Kind::Output { stream, bytes } => {
                let text = String::from_utf8_lossy(bytes);
                let stream = if *stream == Stream::Stdout { "stdout" } else { "stderr" };
                story(
                    PLAIN,
                    format!("{DIM}{stream}:{DIM:#} {}", Plain(text.strip_suffix('\n').unwrap_or(&text))),
                )
            }
            Kind::RequestSent(sent) => {
                story(PLAIN, format!("{} sent {}", Plain(&sent.client), Plain(&sent.label)))
            }
            Kind::RequestReceived(received) => {
                story(PLAIN, format!("{} received {}", Plain(&received.server), Plain(&received.label)))
            }
            Kind::RequestEnded(ended) => {
                let style = if is_notable(&event.kind) { BAD } else { PLAIN };
                story(
                    style,
                    format!(
                        "{}'s {} {}",
                        Plain(&ended.client),
                        Plain(&ended.label),
                        words::outcome(&ended.outcome)
                    ),
                )
            }
            Kind::Limit(limit) => story(NOTICE, format!("reached its limit of {}", words::limit(*limit))),
            Kind::Fault { fault } => story(
                NOTICE,
                format!("{}{fault}", if event.guest.is_some() { "was dealt " } else { "fault: " }),
            ),
            Kind::Idle { duration, snapshot } => Story {
                details: self.why(snapshot, event.at),
                ..story(NOTICE, format!("has only slept and polled for {}", roughly(*duration)))
            },
            Kind::Ended(ending) => self.ending(ending, event.at),
            Kind::Closing { .. } => story(PLAIN, "the workload is over, so the run is stopped"),
            Kind::ReapingStalled => {
                story(BAD, "could not be reaped: one of its file operations has not returned")
            }
            Kind::Restarting { delay } => story(NOTICE, format!("restarts in {}", roughly(*delay))),
            Kind::RestartCancelled => story(NOTICE, "is not restarted, as the run is stopping"),
            Kind::Replaced => story(NOTICE, "is draining, as a newer version has replaced it"),
            Kind::NoResponse { error: None } => story(BAD, "gave no response to a request"),
            Kind::NoResponse { error: Some(error) } => {
                story(BAD, format!("answered a request with the error {}", Plain(error)))
            }
            Kind::CrashLoop { restarts } => story(
                BAD,
                format!(
                    "is in a crash loop, and was given up after {}",
                    count((*restarts).into(), "restart")
                ),
            ),
        }
    }

    fn ending(self, ending: &Ending, now: Duration) -> Story {
        let Ending { cause, status, drain, snapshot, lost, lost_count, .. } = ending;
        let what = words::cause(cause);
        let drained = drain.map(|Drained { time, fuel }| {
            format!(
                " after a drain of {}{}",
                roughly(time),
                fuel.map(|fuel| format!(" and {fuel} fuel")).unwrap_or_default()
            )
        });
        let style = if ending.failed || *lost_count > 0 { BAD } else { GOOD };
        let mut story = story(style, format!("{what}{} (status {status})", drained.unwrap_or_default()));

        match cause {
            Cause::Trap(trap) => {
                story
                    .details
                    .extend(trap.limit.map(|limit| format!("It had reached {}.", words::limit(limit))));
                story.details.extend(self.backtrace(&snapshot.backtrace));
            }
            Cause::Deadline { .. } | Cause::Watchdog => story.details = self.why(snapshot, now),
            // A KILL that cuts a drain short comes from someone who wonders what is taking so long.
            Cause::Signal { signal: Signal::Kill } if drain.is_some() => {
                story.details = self.why(snapshot, now)
            }
            Cause::Signal { .. } | Cause::PowerLoss if self == Self::Timeline => {
                story.details = self.why(snapshot, now)
            }
            Cause::Exit { .. } | Cause::Signal { .. } | Cause::PowerLoss => {}
        }
        if *lost_count > 0 {
            let labels: Vec<_> =
                lost.iter().take(self.most()).map(|label| format!("\"{}\"", Plain(label))).collect();
            let more = if (labels.len() as u64) < *lost_count { ", …" } else { "" };
            story.details.push(format!("It lost {}: {}{more}", count(*lost_count, "task"), list(labels)));
        }
        story
    }

    pub(super) fn most(self) -> usize {
        match self {
            Self::Live => MAX_SHOWN_LIVE,
            Self::Timeline => usize::MAX,
        }
    }
}

fn is_notable(kind: &Kind) -> bool {
    match kind {
        Kind::Started { .. } | Kind::Ready | Kind::SignalRead { .. } => false,
        // The ending sums these up.
        Kind::TaskStarted(_) | Kind::TaskFinished(_) | Kind::TaskLost(_) => false,
        Kind::Output { .. } | Kind::IoFailed { .. } | Kind::RequestSent(_) | Kind::RequestReceived(_) => {
            false
        }
        // A server that is not there is no news, but one that took a request and dropped it is.
        Kind::RequestEnded(ended) => {
            ended.sent_whole && !matches!(ended.outcome, Outcome::Answered { .. } | Outcome::Aborted)
        }
        Kind::Signal { heard, .. } => *heard,
        Kind::LockWaiting { .. } | Kind::LockAbandoned { .. } | Kind::LockGranted { .. } => false,
        Kind::LockReleased { reason, .. } => *reason == Release::Expired,
        Kind::Check { always, .. } => *always,
        Kind::Ended(ending) => match ending.cause {
            // A guest that fails by itself has said why, and its status is passed on.
            Cause::Exit { .. } => ending.drain.is_some() || ending.lost_count > 0,
            Cause::Signal { signal: Signal::Pipe } => ending.lost_count > 0,
            _ => true,
        },
        _ => true,
    }
}
