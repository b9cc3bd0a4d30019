//! Puts a variable with several definitions into SSA form.
//!
//! PHIs can only be needed at the [`Joins`] of the definitions. Those blocks and the defining ones
//! are the variable's *points*, and the value anywhere is that of the nearest point above it in the
//! dominator tree. A PHI is made when it is first asked for, which gives pruned SSA in time that
//! follows the number of points and uses rather than the size of the function.

use phid_ir::{Block, Function, Opcode, Use, Value};
use smallvec::SmallVec;

use crate::analysis::flow::Flow;
use crate::analysis::graph::NONE;
use crate::analysis::joins::Joins;
use crate::worklist::Worklist;

/// Where a variable is read.
#[derive(Clone, Copy)]
pub enum Place {
    StartOf(Block),
    EndOf(Block),
}

impl Place {
    /// Where an operand is read, if its value comes from another block.
    pub fn of(function: &Function, operand: Use) -> Self {
        match function.op(function.user(operand)) {
            Opcode::Phi => Self::EndOf(function.edge_block(operand)),
            _ => Self::StartOf(function.block_of(function.user(operand))),
        }
    }

    pub fn block(self) -> Block {
        let (Self::StartOf(block) | Self::EndOf(block)) = self;
        block
    }
}

/// Handles one variable at a time: first [`Self::start`], then [`Self::prepare`], then questions.
pub struct SsaBuilder<'a> {
    flow: &'a Flow,
    /// Made when first needed.
    joins: Option<Joins<'a>>,
    /// The ranks of the defining blocks.
    definitions: Vec<u32>,
    /// By rank: an index into `points`.
    point_at: Vec<u32>,
    points: Vec<Point>,
    /// From each of these places in the tree's preorder on, the nearest point.
    regions: Vec<(u32, u32)>,
    /// What the variable holds where nothing has defined it. Gives its type too.
    missing: Value,
    /// The PHIs made for the present variable.
    pub phis: Vec<Value>,
    /// How many of them have their inputs.
    filled: usize,
}

#[derive(Clone, Copy)]
struct Point {
    rank: u32,
    /// The last definition in the block, if there is one.
    definition: Value,
    is_join: bool,
    phi: Value,
    /// The nearest point strictly above.
    parent: u32,
}

impl<'a> SsaBuilder<'a> {
    pub fn new(flow: &'a Flow) -> Self {
        let point_at = vec![NONE; flow.order.len()];
        Self {
            flow,
            joins: None,
            definitions: Vec::new(),
            point_at,
            points: Vec::new(),
            regions: Vec::new(),
            missing: Value::NONE,
            phis: Vec::new(),
            filled: 0,
        }
    }

    /// Starts on a variable that has these values at the ends of these blocks; a later one wins.
    pub fn start(&mut self, definitions: impl Iterator<Item = (Block, Value)>, missing: Value) {
        for point in self.points.drain(..) {
            self.point_at[point.rank as usize] = NONE;
        }
        self.phis.clear();
        (self.missing, self.filled) = (missing, 0);

        let flow = self.flow;
        for (block, value) in definitions.filter(|&(block, _)| flow.is_reachable(block)) {
            self.point(flow.rank(block)).definition = value;
        }
        self.definitions.clear();
        self.definitions.extend(self.points.iter().map(|point| point.rank));
    }

    /// Allows questions about `places`, which must be reachable. Returns a bound on the steps that it took.
    pub fn prepare(&mut self, places: impl Iterator<Item = Place>) -> usize {
        let flow = self.flow;
        let defines = |block| {
            let point = self.points.get(self.point_at[flow.rank(block) as usize] as usize);
            point.is_some_and(|point| point.definition != Value::NONE)
        };
        let live = places.filter_map(|place| match place {
            Place::EndOf(block) if defines(block) => None,
            _ => Some(flow.rank(place.block())),
        });
        let joins = self.joins.get_or_insert_with(|| Joins::new(flow));
        let steps = joins.find(&self.definitions, live);
        while let Some(join) = self.joins.as_mut().and_then(|joins| joins.found.pop()) {
            self.point(join).is_join = true;
        }
        self.nest_points();
        steps
    }

    /// How many inputs the PHIs of the present variable have.
    pub fn entry_count(&self, function: &Function) -> usize {
        self.phis.iter().map(|&phi| function.operand_count(phi)).sum()
    }

    fn point(&mut self, rank: u32) -> &mut Point {
        let index = &mut self.point_at[rank as usize];
        if *index == NONE {
            *index = self.points.len() as u32;
            self.points.push(Point {
                rank,
                definition: Value::NONE,
                is_join: false,
                phi: Value::NONE,
                parent: NONE,
            });
        }
        &mut self.points[*index as usize]
    }

    fn nest_points(&mut self) {
        let tree = self.flow.tree();
        self.points.sort_unstable_by_key(|point| tree[point.rank as usize].enter);
        self.regions.clear();
        self.regions.push((0, NONE));
        let mut open = NONE;
        for index in 0..=self.points.len() {
            let enter =
                self.points.get(index).map_or(NONE, |point| tree[point.rank as usize].enter);
            while let Some(above) = self.points.get(open as usize)
                && tree[above.rank as usize].leave <= enter
            {
                open = above.parent;
                self.regions.push((tree[above.rank as usize].leave, open));
            }
            if let Some(point) = self.points.get_mut(index) {
                (point.parent, open) = (open, index as u32);
                self.point_at[point.rank as usize] = open;
                self.regions.push((enter, open));
            }
        }
    }

    /// The point whose last definition, or else whose PHI, holds at `place`.
    fn lookup(&self, place: Place) -> (u32, Value) {
        let at_start = matches!(place, Place::StartOf(_));
        let rank = self.flow.rank(place.block());
        let Some(node) = self.flow.tree().get(rank as usize) else {
            return (NONE, self.missing);
        };
        let mut index =
            self.regions[self.regions.partition_point(|region| region.0 <= node.enter) - 1].1;
        match self.points.get(index as usize) {
            Some(point) if at_start && point.rank == rank && point.is_join => {
                return (index, point.phi);
            }
            Some(point) if at_start && point.rank == rank => index = point.parent,
            _ => {}
        }
        match self.points.get(index as usize) {
            Some(point) if point.definition == Value::NONE => (index, point.phi),
            Some(point) => (index, point.definition),
            None => (NONE, self.missing),
        }
    }

    fn value_or_blank_phi(&mut self, function: &mut Function, place: Place) -> Value {
        let (index, value) = self.lookup(place);
        if value != Value::NONE {
            return value;
        }
        let point = &mut self.points[index as usize];
        let join = self.flow.order[point.rank as usize];
        let blanks: SmallVec<[Value; 8]> =
            SmallVec::from_elem(self.missing, function.edge_count(join));
        point.phi = function.new_phi(join, function.ty(self.missing), &blanks);
        self.phis.push(point.phi);
        point.phi
    }

    pub fn value(&mut self, function: &mut Function, place: Place) -> Value {
        let value = self.value_or_blank_phi(function, place);
        while let Some(&phi) = self.phis.get(self.filled) {
            self.filled += 1;
            for edge in 0..function.operand_count(phi) {
                let entry = function.use_at(phi, edge);
                let source = Place::EndOf(function.edge_block(entry));
                let input = self.value_or_blank_phi(function, source);
                function.set_use(entry, input);
            }
        }
        value
    }

    /// For debug uses, which must not cause a PHI.
    pub fn existing_value(&self, place: Place) -> Value {
        Some(self.lookup(place).1).filter(|&value| value != Value::NONE).unwrap_or(self.missing)
    }
}

/// Replaces each PHI for which `replacement` has a value, and then looks again at its users.
pub fn collapse_phis(
    function: &mut Function,
    mut phis: Worklist,
    mut replacement: impl FnMut(&mut Function, Value) -> Option<Value>,
) {
    while let Some(phi) = phis.pop(function) {
        debug_assert_eq!(function.op(phi), Opcode::Phi);
        if let Some(value) = replacement(function, phi) {
            phis.push_phis(function, function.users(phi));
            function.replace(phi, value);
        }
    }
}
