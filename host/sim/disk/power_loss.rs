//! The ways in which unsynced effects can land, and a number for each.
//!
//! Unsynced effects are cut into *steps*, which land whole or not at all. Steps are strung into
//! *chains*, of which only a prefix lands. An outcome is then one digit for each chain, and a choice
//! is those digits read as a number in mixed radix.

use std::collections::{BTreeMap, BTreeSet};

use rand_core::{Rng, SeedableRng};
use rand_pcg::Pcg64;

use super::contents::pieces;
use super::replay::Snapshot;
use super::storage::{Pending, Serial, Storage, land_on};
use super::tree::Tree;
use super::{Change, Disk, Effect, InodeId, Settings};

/// Choices from here up are always seeds, so that sampling works however many outcomes there are.
const FIRST_SEED: u64 = 1 << 63;

/// What a chain decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Subject {
    /// Writes to one range of one sector. Each hides those before, so prefixes cover all subsets.
    Data { file: InodeId, offset: u64, len: usize },
    /// An inode's length and times.
    Attributes(InodeId),
    /// Directory operations, each of which must land after the one before.
    Names,
}

#[derive(Clone, Debug)]
pub(super) struct Chain {
    pub subject: Subject,
    pub steps: u64,
}

/// A step's place: it lands when its chain's digit is at least `rank`.
#[derive(Clone, Copy, Debug)]
struct Turn {
    chain: usize,
    rank: u64,
}

#[derive(Clone, Debug)]
struct Step {
    effect: Effect,
    turn: Turn,
    after: Vec<Turn>,
}

/// The states that a power loss may leave at one position.
///
/// A `u64` *choice* picks one, so that a fault plan can name it:
///
/// - 0 lands nothing that was unsynced, and `u64::MAX` lands everything.
/// - Choices below [`upper_bound`](Self::upper_bound), and below 2<sup>63</sup>, count through the outcomes.
/// - Any other choice seeds a random outcome, in which each unsynced effect may land or not.
#[derive(Clone, Debug)]
pub(crate) struct PowerLoss {
    durable: Tree,
    /// In the order that they were made.
    steps: Vec<Step>,
    pub(super) chains: Vec<Chain>,
    position: u64,
    settings: Settings,
}

impl PowerLoss {
    pub(super) fn new(storage: &Storage, position: u64, settings: Settings) -> Self {
        let mut builder = Builder::default();
        for (serial, pending) in storage.pending() {
            builder.add(serial, pending, storage.durable());
        }
        let Builder { steps, chains, .. } = builder;
        Self { durable: storage.durable().clone(), steps, chains, position, settings }
    }

    /// There are at most this many distinct states. It saturates at `u64::MAX`.
    pub(crate) fn upper_bound(&self) -> u64 {
        self.chains.iter().fold(1, |bound, chain| bound.saturating_mul(chain.steps + 1))
    }

    /// The disk that a choice leaves: all durable, with nothing open and an empty log.
    pub(crate) fn state(&self, choice: u64) -> Disk {
        let mut digits = if choice == u64::MAX {
            self.chains.iter().map(|chain| chain.steps).collect()
        } else if choice < self.upper_bound().min(FIRST_SEED) {
            self.decode(choice)
        } else {
            self.sample(choice)
        };
        self.add_prerequisites(&mut digits);
        self.land(&digits)
    }

    fn decode(&self, mut choice: u64) -> Vec<u64> {
        let next_digit = |chain: &Chain| {
            let digit = choice % (chain.steps + 1);
            choice /= chain.steps + 1;
            digit
        };
        self.chains.iter().map(next_digit).collect()
    }

    /// The choice for some digits, unless it is too large to be one.
    pub(super) fn encode(&self, digits: &[u64]) -> Option<u64> {
        let push_digit = |choice: u64, (chain, &digit): (&Chain, _)| {
            choice.checked_mul(chain.steps + 1)?.checked_add(digit)
        };
        self.chains.iter().zip(digits).rev().try_fold(0, push_digit).filter(|&choice| choice < FIRST_SEED)
    }

    /// Even odds alone would always land about half of a large write. So each seed starts from
    /// nothing or from everything, and strays from that at a rate of its own.
    fn sample(&self, seed: u64) -> Vec<u64> {
        let mut random = Pcg64::seed_from_u64(seed);
        let mut below = |bound: u64| random.next_u64() % bound;
        let starts_landed = below(2) == 1;
        let strays_one_in = 1 << below(u64::from(self.chains.len().max(1).ilog2()) + 1);
        let digit = |chain: &Chain| match (below(strays_one_in), starts_landed) {
            (0, _) => below(chain.steps + 1),
            (_, true) => chain.steps,
            (_, false) => 0,
        };
        self.chains.iter().map(digit).collect()
    }

    /// Raises digits until every landed step has what it must land after. Says whether any rose.
    pub(super) fn add_prerequisites(&self, digits: &mut [u64]) -> bool {
        let mut raised = false;
        for step in self.steps.iter().rev() {
            if digits[step.turn.chain] >= step.turn.rank {
                for &Turn { chain, rank } in &step.after {
                    raised |= digits[chain] < rank;
                    digits[chain] = digits[chain].max(rank);
                }
            }
        }
        raised
    }

    pub(super) fn land(&self, digits: &[u64]) -> Disk {
        let mut tree = self.durable.clone();
        for step in self.steps.iter().filter(|step| digits[step.turn.chain] >= step.turn.rank) {
            land_on(&mut tree, &step.effect);
        }
        for Step { effect: Effect { change, .. }, .. } in &self.steps {
            let named = change.new_entry().map(|_| change.inode());
            for inode in named.into_iter().chain(change.unlinked()) {
                tree.free_if_unlinked(inode);
            }
        }
        Disk::starting_at(Snapshot::durable(tree, self.position), self.settings)
    }
}

/// Cuts pending effects into steps and strings them into chains.
#[derive(Default)]
struct Builder {
    steps: Vec<Step>,
    chains: Vec<Chain>,
    chain_by_subject: BTreeMap<Subject, usize>,
    turn_by_serial: BTreeMap<Serial, Turn>,
    // Where the durable bytes may already have been replaced.
    written_sectors: BTreeSet<(InodeId, u64)>,
    shortened_files: BTreeSet<InodeId>,
}

impl Builder {
    fn add(&mut self, serial: Serial, Pending { effect, after }: &Pending, durable: &Tree) {
        match effect.change {
            Change::Written { inode, offset, ref data, old_len } => {
                for piece in pieces(offset, data.len()) {
                    let (offset, data) = (offset + piece.in_buffer.start as u64, &data[piece.in_buffer]);
                    // Databases rewrite whole pages to change a few bytes. The other sectors are no choice.
                    let is_pristine = !self.shortened_files.contains(&inode)
                        && !self.written_sectors.contains(&(inode, piece.sector));
                    if is_pristine && durable.contents(inode).is_ok_and(|file| file.holds(offset, data)) {
                        continue;
                    }
                    self.written_sectors.insert((inode, piece.sector));
                    let chain = self.chain_for(Subject::Data { file: inode, offset, len: data.len() });
                    let change = Change::Written { inode, offset, data: data.into(), old_len };
                    self.push(Effect { time: effect.time, change }, chain, Vec::new());
                }
            }
            _ if effect.change.is_directory_operation() => {
                let after: Vec<_> =
                    after.iter().filter_map(|serial| self.turn_by_serial.get(serial)).copied().collect();
                let extendable = after.iter().find(|turn| self.chains[turn.chain].steps == turn.rank);
                let chain = extendable.map_or_else(|| self.new_chain(Subject::Names), |turn| turn.chain);
                let turn = self.push(effect.clone(), chain, after);
                self.turn_by_serial.insert(serial, turn);
            }
            ref change => {
                if matches!(change, Change::Resized { old_len, new_len, .. } if new_len < old_len) {
                    self.shortened_files.insert(change.inode());
                }
                let chain = self.chain_for(Subject::Attributes(change.inode()));
                self.push(effect.clone(), chain, Vec::new());
            }
        }
    }

    fn chain_for(&mut self, subject: Subject) -> usize {
        self.chain_by_subject.get(&subject).copied().unwrap_or_else(|| self.new_chain(subject))
    }

    fn new_chain(&mut self, subject: Subject) -> usize {
        let chain = self.chains.len();
        self.chains.push(Chain { subject, steps: 0 });
        self.chain_by_subject.insert(subject, chain);
        chain
    }

    fn push(&mut self, effect: Effect, chain: usize, after: Vec<Turn>) -> Turn {
        self.chains[chain].steps += 1;
        let turn = Turn { chain, rank: self.chains[chain].steps };
        self.steps.push(Step { effect, turn, after });
        turn
    }
}
