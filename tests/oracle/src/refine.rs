//! Compares the behaviours of two functions.
//!
//! The optimised function refines the original if, in each world, everything it may do is
//! something that the original may do. `freeze` is the only source of choice, so the behaviours of
//! a function are enumerated by running it once for each sequence of picks.

use anyhow::{Result, bail};

use crate::interpret::{self, Event, Run};
use crate::syntax::Function;
use crate::value::{Stop, all_allow};

const WORLDS: u64 = 12;
/// Blocks that the original may run. The optimised function gets more, for its split edges.
const FUEL: u32 = 100;
const ORIGINAL_RUNS: usize = 256;
const OPTIMIZED_RUNS: usize = 32;

/// How much a successful check showed.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Evidence {
    /// Worlds in which the behaviours were compared.
    pub compared: u64,
    /// Worlds that say nothing: the original is undefined there, runs too long, or has more
    /// behaviours than were listed.
    pub inconclusive: u64,
}

/// Fails, with the behaviours, if `optimized` does something in one of the worlds drawn from
/// `seed` that `original` cannot.
pub fn check_refinement(original: &Function, optimized: &Function, seed: u64) -> Result<Evidence> {
    let mut evidence = Evidence::default();
    for world in (0..WORLDS).map(|index| seed.wrapping_mul(WORLDS).wrapping_add(index)) {
        if compare(original, optimized, world)? {
            evidence.compared += 1;
        } else {
            evidence.inconclusive += 1;
        }
    }
    Ok(evidence)
}

/// Whether the comparison was conclusive.
fn compare(original: &Function, optimized: &Function, world: u64) -> Result<bool> {
    let mut allowed = Vec::new();
    for run in behaviours(original, world, FUEL).take(ORIGINAL_RUNS) {
        match run.end {
            Ok(()) => allowed.push(run),
            Err(Stop::Invalid(why)) => bail!("the original is invalid: {why}"),
            Err(_) => return Ok(false),
        }
    }
    let is_exhaustive = allowed.len() < ORIGINAL_RUNS && !allowed.iter().any(|run| run.is_sampled);
    for run in behaviours(optimized, world, 4 * FUEL).take(OPTIMIZED_RUNS) {
        match run.end {
            Ok(()) if allowed.iter().any(|original| allows(&original.events, &run.events)) => {}
            Err(Stop::Invalid(why)) => bail!("the optimised function is invalid: {why}"),
            Err(Stop::Inexpressible) => return Ok(false),
            _ if !is_exhaustive => return Ok(false),
            _ => bail!(
                "in world {world} the optimised function does\n{}but the first of the original's {} behaviours is\n{}",
                describe(&run),
                allowed.len(),
                describe(&allowed[0]),
            ),
        }
    }
    Ok(true)
}

/// Every run of `function` in `world`, counting through the picks like an odometer.
fn behaviours(function: &Function, world: u64, fuel: u32) -> impl Iterator<Item = Run> {
    let first = interpret::run(function, world, Vec::new(), fuel);
    std::iter::successors(Some(first), move |previous| {
        let mut picks = previous.picks.clone();
        while picks.pop_if(|pick| pick.taken + 1 == pick.options).is_some() {}
        picks.last_mut()?.taken += 1;
        Some(interpret::run(function, world, picks, fuel))
    })
}

fn allows(original: &[Event], optimized: &[Event]) -> bool {
    let matches = |(a, b): (&Event, &Event)| a.kind == b.kind && all_allow(&a.values, &b.values);
    original.len() == optimized.len() && original.iter().zip(optimized).all(matches)
}

fn describe(run: &Run) -> String {
    let events = run.events.iter().map(|event| format!("  {} {:?}\n", event.kind, event.values));
    events.chain(run.end.as_ref().err().map(|stop| format!("  {stop:?}\n"))).collect()
}
