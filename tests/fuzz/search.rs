//! What a campaign finds, and that doing less or dividing the work changes none of it.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;

use winddown::fuzz::{self, Kept, Kind, Options, Report};
use winddown::scenario::{Scenario, Trigger, When};
use winddown::sim::{Plan, Simulator};

use super::{BUGS, PLENTY, TORN, campaign, kinds, loader, scenario};
use crate::support::guest;

fn with(scenario: &Scenario, options: Options) -> Report {
    fuzz::run(scenario, &loader(), &options).unwrap()
}

fn shard(scenario: &Scenario, shard: &str) -> Report {
    with(scenario, Options { shard: shard.parse().unwrap(), ..Options::executions(PLENTY) })
}

/// The names of the findings' files, which are those of their bugs.
fn bugs(scenario: &Scenario, report: &Report) -> BTreeSet<String> {
    report.findings.iter().map(|finding| Kept::new(finding, scenario).unwrap().file_name()).collect()
}

fn faults(report: &Report) -> Vec<Trigger> {
    report.findings.iter().flat_map(|finding| &finding.faults).map(|fault| fault.send).collect()
}

#[test]
fn the_reductions_find_what_brute_force_finds() {
    let sound =
        [("saves", "signal,kill,power"), ("probe listen=TERM,INT task=job sleep=1 finish next", "signal")];
    let broken = BUGS.map(|(script, kind)| (script, "", vec![kind]));
    for (script, faults, expected) in
        broken.into_iter().chain(sound.map(|(script, faults)| (script, faults, Vec::new())))
    {
        let scenario = scenario(script, faults);
        let reduced = campaign(&scenario);
        let brute = with(&scenario, Options { brute_force: true, ..Options::executions(PLENTY) });
        assert_eq!(kinds(&reduced), expected, "{script}: {reduced}");
        assert_eq!(bugs(&scenario, &reduced), bugs(&scenario, &brute), "{script}: {reduced}{brute}");
        assert!(
            reduced.complete && brute.complete && reduced.executions < brute.executions,
            "{reduced}{brute}"
        );
    }
}

#[test]
fn a_number_of_executions_gives_one_campaign_on_any_number_of_threads() {
    let mut scenario =
        scenario("probe write=data/t listen=TERM,INT remove=data/t read=data/a write=data/a", "");
    scenario.fuzz.depth = 3;
    let [one, three, eight] = [1, 3, 8].map(|jobs| {
        let report =
            with(&scenario, Options { jobs: NonZeroUsize::new(jobs).unwrap(), ..Options::executions(500) });
        assert!(report.complete && !report.exhausted && report.findings.len() == 2, "{report}");
        let stories: Vec<_> = report.findings.iter().map(|finding| finding.events.clone()).collect();
        (report.executions, report.crashes, report.states, faults(&report), stories)
    });
    assert!(one == three && one == eight, "{one:?}\n{three:?}\n{eight:?}");
}

#[test]
fn a_finding_has_the_fewest_faults_and_the_earliest() {
    let mut scenario = scenario(TORN, "kill");
    scenario.fuzz.depth = 3;
    let [Trigger { when: When::Call(call), .. }] = faults(&campaign(&scenario))[..] else {
        panic!("not one fault")
    };

    let simulator = Simulator::new(&scenario, &loader()).unwrap();
    let tears = |call: &u64| {
        let plan = Plan::default().send(format!("KILL@call:{call}").parse().unwrap());
        let disk = simulator.execute(&plan, |_| {}).unwrap().disk;
        simulator.read_file(&disk, "/data/a").unwrap().is_empty()
    };
    assert_eq!((1..100).find(tears), Some(call));
}

#[test]
fn a_bug_that_is_met_late_or_after_a_needless_fault_is_shrunk() {
    let mut scenario = scenario("probe listen=HUP next task=job next next finish", "signal");
    let shrunk = faults(&campaign(&scenario));
    // A shard has only its own first faults, which may be late, or harmless.
    let [alone, combined] = [1, 2].map(|depth| {
        scenario.fuzz.depth = depth;
        let found = (0..8).map(|number| faults(&shard(&scenario, &format!("{number}/8"))));
        found.filter(|found| !found.is_empty()).inspect(|found| assert_eq!(*found, shrunk)).count()
    });
    assert!(shrunk.len() == 1 && 1 < alone && alone < combined, "{shrunk:?} {alone} {combined}");
}

#[test]
fn one_bug_is_one_finding_however_many_faults_show_it() {
    let mut once = scenario("plain read=data/a write=data/a write=data/a", "");
    once.fuzz.depth = 2;
    assert_eq!(kinds(&campaign(&once)), [Kind::TornFile]);
}

#[test]
fn shards_divide_the_faults_and_together_find_every_bug() {
    let scenario = scenario("probe write=data/t listen=TERM,INT remove=data/t read=data/a write=data/a", "");
    let whole = campaign(&scenario);
    let shards = ["1/3", "2/3", "3/3"].map(|part| shard(&scenario, part));
    let merged: BTreeSet<_> = shards.iter().flat_map(|shard| bugs(&scenario, shard)).collect();
    assert_eq!((merged.len(), merged), (2, bugs(&scenario, &whole)));
    assert!(
        shards.iter().all(|shard| shard.complete && shard.to_string().contains("only the share of shard"))
    );
}

#[test]
fn shards_together_try_each_single_fault_once() {
    // With no files there is one restart, which each shard has to make, as it does the baseline.
    let scenario = scenario("probe listen=TERM,INT next say=a next say=b next", "signal");
    let run = |part| shard(&scenario, part);
    let overhead = with(&scenario, Options::executions(1)).executions;
    let tried = |report: Report| report.executions - overhead - report.states;
    let shares = ["0/3", "1/3", "2/3"].map(run).map(tried);
    assert!(!shares.contains(&0), "{shares:?}");
    assert_eq!(shares.iter().sum::<u64>(), tried(run("1/1")));
}

#[test]
fn only_the_chosen_faults_are_tried() {
    for (family, prefix) in [("signal", "TERM@"), ("kill", "KILL@"), ("power", "POWER"), ("io", "E")] {
        let report = campaign(&scenario(TORN, family));
        assert!(matches!(&faults(&report)[..], [fault] if fault.to_string().starts_with(prefix)), "{report}");
    }
    assert!(campaign(&scenario(TORN, "memory")).passed());
}

#[test]
fn a_verifier_judges_each_disk_and_its_own_writes_are_discarded() {
    let verified = |script| {
        let mut scenario = scenario(script, "kill");
        scenario.fuzz.verify = Some(guest("plain"));
        scenario.fuzz.verify_args = vec!["remove=data/a".into()];
        campaign(&scenario)
    };
    assert!(verified("plain read=data/a append=data/b").passed());
    let report = verified("plain append=data/a remove=data/a append=data/a");
    assert_eq!(kinds(&report), [Kind::Check], "{report}");
    assert!(report.findings[0].message.ends_with("It said: remove=data/a failed: NotFound"), "{report}");
}

#[test]
fn a_greater_depth_tries_more() {
    let [shallow, deep] = [1, 2].map(|depth| {
        let mut scenario = scenario("probe listen=TERM,INT next next", "signal");
        scenario.fuzz.depth = depth;
        campaign(&scenario)
    });
    assert!(
        shallow.exhausted && deep.exhausted && deep.executions > 2 * shallow.executions,
        "{shallow}{deep}"
    );
}

#[test]
fn a_sweep_that_was_cut_short_or_sampled_is_not_complete() {
    let short = with(&scenario("saves", ""), Options::executions(10));
    assert!(!short.complete && !short.swept && short.to_string().contains("Not complete"), "{short}");

    let unsynced: String = (0..6).map(|file| format!(" append=data/{file}")).collect();
    let sampled = with(&scenario(&format!("plain{unsynced}"), "power"), Options::executions(600));
    assert!(
        !sampled.complete && sampled.swept && sampled.sampled && sampled.to_string().contains("sampled"),
        "{sampled}"
    );
}
