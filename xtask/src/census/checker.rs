//! Counts PHIs that should not be there, slowly and plainly. It reads text as `opt` prints it, and
//! shares no code with phid.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::AddAssign;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Census {
    pub instructions: u64,
    pub phis: u64,
    /// It can only ever hold one other value.
    pub redundant: u64,
    /// Nothing but PHIs depends on it.
    pub dead: u64,
    /// It always equals an earlier PHI of its block.
    pub duplicate: u64,
}

impl Census {
    pub fn needless(&self) -> u64 {
        self.redundant + self.dead + self.duplicate
    }
}

impl AddAssign for Census {
    fn add_assign(&mut self, other: Self) {
        self.instructions += other.instructions;
        self.phis += other.phis;
        self.redundant += other.redundant;
        self.dead += other.dead;
        self.duplicate += other.duplicate;
    }
}

pub struct Phi<'a> {
    pub name: &'a str,
    block: usize,
    ty: &'a str,
    /// From each source block to its value.
    inputs: BTreeMap<&'a str, &'a str>,
}

pub struct Function<'a> {
    pub header: &'a str,
    pub phis: Vec<Phi<'a>>,
    /// The lines of all other instructions.
    others: Vec<&'a str>,
}

pub fn census(module: &str) -> Census {
    let mut total = Census::default();
    functions(module).iter().for_each(|function| total += function.census());
    total
}

pub fn functions(module: &str) -> Vec<Function<'_>> {
    let mut functions = Vec::new();
    let mut lines = module.lines();
    while let Some(header) = lines.find(|line| line.starts_with("define ")) {
        let mut function = Function { header, phis: Vec::new(), others: Vec::new() };
        let mut block = 0;
        for line in lines.by_ref().take_while(|&line| line != "}") {
            let is_debug =
                line.trim_start().starts_with("#dbg_") || line.contains("call void @llvm.dbg.");
            match line.split_once(" = phi ") {
                _ if is_debug => {}
                _ if !line.starts_with(' ') => block += 1,
                Some((name, rest)) => function.phis.push(phi(name.trim(), block, rest)),
                None => function.others.push(line),
            }
        }
        functions.push(function);
    }
    functions
}

/// `opt` writes entries, and nothing else, with spaces inside square brackets.
fn phi<'a>(name: &'a str, block: usize, rest: &'a str) -> Phi<'a> {
    let mut parts = rest.split(" [ ");
    let flags = ["fast ", "reassoc ", "nnan ", "ninf ", "nsz ", "arcp ", "contract ", "afn "];
    let ty =
        flags.iter().fold(parts.next().unwrap_or(rest), |ty, flag| ty.trim_start_matches(flag));
    let entries = parts.filter_map(|entry| {
        let (value, source) = entry.rsplit_once(" ]")?.0.rsplit_once(", %")?;
        Some((source, value))
    });
    Phi { name, block, ty, inputs: entries.collect() }
}

/// Every `%name` in a line.
fn locals(line: &str) -> impl Iterator<Item = &str> {
    line.match_indices('%').map(|(start, _)| {
        let rest = &line[start + 1..];
        let length = match rest.strip_prefix('"') {
            Some(quoted) => quoted.find('"').map(|end| end + 2),
            None => rest.find(|c: char| !c.is_ascii_alphanumeric() && !"-._$".contains(c)),
        };
        &line[start..start + 1 + length.unwrap_or(rest.len())]
    })
}

impl Function<'_> {
    fn census(&self) -> Census {
        // Switch cases, landing pad clauses and an invoke's labels are indented further.
        let starts_instruction =
            |line: &&&str| !line.starts_with("   ") && !line.starts_with("  ]");
        let by_name: HashMap<&str, &Phi> = self.phis.iter().map(|phi| (phi.name, phi)).collect();
        let read = inputs_behind(&by_name, self.others.iter().flat_map(|line| locals(line)), None);
        Census {
            instructions: (self.phis.len() + self.others.iter().filter(starts_instruction).count())
                as u64,
            phis: self.phis.len() as u64,
            redundant: self.phis.iter().filter(|phi| is_redundant(&by_name, phi)).count() as u64,
            dead: self.phis.iter().filter(|phi| !read.contains(phi.name)).count() as u64,
            duplicate: (self.phis.len() - self.distinct_phis()) as u64,
        }
    }

    /// Starts with all PHIs of a block and type equal, and tells them apart until nothing changes.
    fn distinct_phis(&self) -> usize {
        let mut class_of: HashMap<&str, usize> =
            self.phis.iter().map(|phi| (phi.name, 0)).collect();
        let mut count = 0;
        loop {
            let mut classes = HashMap::new();
            let mut next = HashMap::new();
            for phi in &self.phis {
                let inputs: Vec<_> = phi
                    .inputs
                    .values()
                    .map(|&value| class_of.get(value).copied().ok_or(value))
                    .collect();
                let fresh = classes.len();
                next.insert(phi.name, *classes.entry((phi.block, phi.ty, inputs)).or_insert(fresh));
            }
            if classes.len() == count {
                return count;
            }
            (class_of, count) = (next, classes.len());
        }
    }
}

/// `values`, and all that can flow into them through PHIs other than `stop`.
fn inputs_behind<'a>(
    phis: &HashMap<&str, &Phi<'a>>,
    values: impl Iterator<Item = &'a str>,
    stop: Option<&str>,
) -> HashSet<&'a str> {
    let mut seen = HashSet::new();
    let mut pending: Vec<&str> = values.collect();
    while let Some(value) = pending.pop() {
        if seen.insert(value) && Some(value) != stop {
            pending.extend(phis.get(value).into_iter().flat_map(|phi| phi.inputs.values()));
        }
    }
    seen
}

/// Tries each value behind the PHI as the only one that enters its web.
fn is_redundant(phis: &HashMap<&str, &Phi>, phi: &Phi) -> bool {
    let behind = |stop| inputs_behind(phis, [phi.name].into_iter(), stop);
    let is_direct = |value: &&&str| !phis.contains_key(**value);
    // Two different plain inputs settle it at once, as they do for nearly every PHI.
    phi.inputs.values().filter(is_direct).collect::<HashSet<_>>().len() < 2
        && behind(None).into_iter().filter(|&only| only != phi.name).any(|only| {
            behind(Some(only)).into_iter().all(|value| value == only || phis.contains_key(value))
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_is_found_through_cycles() {
        let module = "define i32 @f(i32 %x) {\ntop:\n  br label %l\n\nl:\n  \
            %r1 = phi i32 [ %x, %top ], [ %r2, %l ]\n  %r2 = phi i32 [ %r1, %l ], [ %x, %top ]\n  \
            %d1 = phi i32 [ 1, %top ], [ %d2, %l ]\n  %d2 = phi i32 [ 2, %top ], [ %d1, %l ]\n  \
            %i = phi nnan float [ 0.0, %top ], [ %y, %l ]\n  %j = phi float [ 0.0, %top ], [ %y, %l ]\n  \
            %y = call float @g(i32 %r1, float %i, float %j)\n    #dbg_value(i32 %d1)\n  br label %l\n}\n";
        let expected = Census { instructions: 9, phis: 6, redundant: 2, dead: 2, duplicate: 2 };
        assert_eq!(census(module), expected);
    }
}
