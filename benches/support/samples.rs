//! Taking measurements so that a noisy machine does them little harm.

use std::time::{Duration, Instant};

/// The mean time of `count` calls.
pub fn time(count: u32, mut work: impl FnMut()) -> Duration {
    let began = Instant::now();
    (0..count).for_each(|_| work());
    began.elapsed() / count
}

pub fn per_second(samples: &Samples) -> String {
    let rate = samples.median().as_secs_f64().recip();
    format!("{rate:.*} a second ({:.1?})", if rate < 100.0 { 2 } else { 0 }, samples.median())
}

/// Measurements, in the order in which they were taken.
#[derive(Clone, Default)]
pub struct Samples(Vec<Duration>);

impl FromIterator<Duration> for Samples {
    fn from_iter<I: IntoIterator<Item = Duration>>(samples: I) -> Self {
        Self(samples.into_iter().collect())
    }
}

impl Samples {
    /// Measures each contender once a round, so that a change in the machine's load reaches them all.
    /// They take turns to go first, and a first round that warms caches is not counted.
    pub fn interleaved<T>(
        rounds: usize,
        contenders: &mut [T],
        measure: impl Fn(&mut T) -> Duration,
    ) -> Vec<Self> {
        let mut samples = vec![Self::default(); contenders.len()];
        for round in 0..=rounds {
            for turn in 0..contenders.len() {
                let contender = (round + turn) % contenders.len();
                let sample = measure(&mut contenders[contender]);
                samples[contender].0.extend((round > 0).then_some(sample));
            }
        }
        samples
    }

    pub fn percentile(&self, percent: usize) -> Duration {
        percentile(self.0.clone(), percent)
    }

    pub fn median(&self) -> Duration {
        self.percentile(50)
    }

    /// The median of each round's ratio of this to `base`.
    pub fn ratio_to(&self, base: &Self) -> f64 {
        percentile(self.0.iter().zip(&base.0).map(|(own, base)| own.div_duration_f64(*base)).collect(), 50)
    }

    pub fn summary(&self) -> String {
        let [median, p99, most] = [50, 99, 100].map(|percent| self.percentile(percent));
        format!("median {median:.1?}, p99 {p99:.1?}, max {most:.1?}, n={}", self.0.len())
    }
}

/// By nearest rank.
fn percentile<T: Copy + PartialOrd>(mut values: Vec<T>, percent: usize) -> T {
    values.sort_by(|a, b| a.partial_cmp(b).expect("samples are numbers"));
    values[(values.len() * percent).div_ceil(100).saturating_sub(1)]
}
