//! Which passes run, and in what order.

use std::fmt;

use crate::transform::{PASSES, Run, Stage};

/// Real code settles within a few rounds. The limit keeps the time for any input linear.
const MOST_ROUNDS: usize = 32;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pipeline(Vec<Step>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Step {
    Default,
    Pass(usize),
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("unknown pass {name:?}; the passes are default, {}", PASSES.iter().map(|pass| pass.name).collect::<Vec<_>>().join(", "))]
pub struct UnknownPass {
    name: String,
}

impl Default for Pipeline {
    fn default() -> Self {
        Self(vec![Step::Default])
    }
}

impl Pipeline {
    /// Reads names with commas between them, which `opt`'s `function(...)` may enclose.
    pub fn parse(list: &str) -> Result<Self, UnknownPass> {
        let list = list.trim();
        let list = list
            .strip_prefix("function(")
            .and_then(|inner| inner.strip_suffix(')'))
            .unwrap_or(list);
        let step = |name: &str| match PASSES.iter().position(|pass| pass.name == name) {
            Some(index) => Ok(Step::Pass(index)),
            None if name == "default" => Ok(Step::Default),
            None => Err(UnknownPass { name: name.to_owned() }),
        };
        list.split(',').map(str::trim).map(step).collect::<Result<_, _>>().map(Self)
    }

    /// Whether the result can depend on the target.
    pub fn reads_target(&self) -> bool {
        self.0.iter().any(|step| match *step {
            Step::Default => true,
            Step::Pass(index) => matches!(PASSES[index].run, Run::ForTarget(_)),
        })
    }

    /// Calls `run` with the index of each pass in turn; it says whether the pass changed anything.
    pub(crate) fn drive(&self, mut run: impl FnMut(usize) -> bool) {
        let of = |stage| (0..PASSES.len()).filter(move |&index| PASSES[index].stage == stage);
        for &step in &self.0 {
            let Step::Pass(index) = step else {
                of(Stage::First).for_each(|index| _ = run(index));
                // A pass leaves nothing for itself to do, so it is settled by its own change.
                let count = of(Stage::Repeated).count();
                let mut settled = 0;
                for index in of(Stage::Repeated).cycle().take(count * MOST_ROUNDS) {
                    settled = if run(index) { 1 } else { settled + 1 };
                    if settled == count {
                        break;
                    }
                }
                of(Stage::Last).for_each(|index| _ = run(index));
                continue;
            };
            run(index);
        }
    }
}

impl fmt::Display for Pipeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = |step: &Step| match *step {
            Step::Default => "default",
            Step::Pass(index) => PASSES[index].name,
        };
        f.write_str(&self.0.iter().map(name).collect::<Vec<_>>().join(","))
    }
}
