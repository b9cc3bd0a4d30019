//! What a pass is given besides its function: analyses, budgets, and somewhere to report.

use std::fmt::Display;
use std::rc::Rc;

use phid_ir::{Block, Function, Opcode, Value};

use crate::analysis::flow::Flow;
use crate::analysis::unsafe_sets::UnsafeSets;
use crate::remarks::Remark;
use crate::worklist::Budget;
use crate::{Analysis, AnalysisCache, PASSES};

/// Real functions need a few steps of search for each instruction.
const SEARCH_STEPS_PER_INSTRUCTION: usize = 256;

pub struct Context<'a> {
    /// For searches whose cost could otherwise grow faster than the function.
    pub work: Budget,
    /// How many instructions may still be copied.
    pub growth: Budget,
    /// The running pass, by its index in [`PASSES`].
    pub(crate) pass: usize,
    /// By pass.
    pub(crate) rewrites: [u32; PASSES.len()],
    /// Each with its subject.
    pub(crate) remarks: Option<Vec<(Value, Remark)>>,
    /// What has been done to the function: with its input, this fixes its present state.
    pub(crate) history: Vec<u8>,
    cache: Option<&'a dyn AnalysisCache>,
    flow: Rc<Flow>,
    flow_version: u32,
}

impl<'a> Context<'a> {
    /// `flow` must be that of `function`.
    pub(crate) fn new(
        function: &mut Function,
        flow: Flow,
        cache: Option<&'a dyn AnalysisCache>,
    ) -> Self {
        erase_unreachable(function, &flow);
        let size = function.size();
        Self {
            work: Budget::new(SEARCH_STEPS_PER_INSTRUCTION * (size + 64)),
            growth: Budget::new(64 + size / 2),
            pass: 0,
            rewrites: [0; PASSES.len()],
            remarks: None,
            history: Vec::new(),
            cache,
            flow: Rc::new(flow),
            flow_version: function.edge_version(),
        }
    }

    /// The present control flow. Blocks that have become unreachable are erased, so that no pass
    /// ever meets code that uses itself.
    pub fn flow(&mut self, function: &mut Function) -> Rc<Flow> {
        if self.flow_version != function.edge_version() {
            self.adopt_flow(function, Flow::of(function));
        }
        Rc::clone(&self.flow)
    }

    /// Like [`Self::flow`], for a pass that already has a snapshot of the present edges.
    pub fn adopt_flow(&mut self, function: &mut Function, flow: Flow) {
        erase_unreachable(function, &flow);
        (self.flow, self.flow_version) = (Rc::new(flow), function.edge_version());
    }

    /// Every PHI, those of dominating blocks first.
    pub fn phis(&mut self, function: &mut Function) -> Vec<Value> {
        let mut phis = Vec::new();
        if function.may_hold(Opcode::Phi) {
            for &block in &self.flow(function).order {
                function.phis(block).for_each(|phi| phis.push(phi));
            }
        }
        phis
    }

    /// `blocks` must follow from the function alone, not from the target.
    pub fn unsafe_sets(&self, function: &Function, blocks: &[Block]) -> UnsafeSets {
        let compute = || UnsafeSets::compute(function, blocks);
        match self.cache {
            Some(cache) => UnsafeSets::from_stored(
                function,
                blocks,
                &cache.get_or_compute(Analysis::UnsafeSets, &self.history, &compute),
            ),
            None => UnsafeSets::from_stored(function, blocks, &compute()),
        }
    }

    /// Counts a rewrite. Call it while `subject` still exists.
    #[inline]
    pub fn fired(
        &mut self,
        function: &Function,
        subject: Value,
        what: impl Display,
        related: Option<Value>,
    ) {
        self.fired_with(function, subject, || what.to_string().into_bytes(), related);
    }

    /// For a message that holds canonical text, which need not be UTF-8.
    #[inline]
    pub fn fired_with(
        &mut self,
        function: &Function,
        subject: Value,
        what: impl FnOnce() -> Vec<u8>,
        related: Option<Value>,
    ) {
        self.rewrites[self.pass] += 1;
        if self.is_explaining() {
            self.remark(function, true, subject, what(), related);
        }
    }

    /// Says why a rewrite that was in reach was not made.
    #[inline]
    pub fn refused(
        &mut self,
        function: &Function,
        subject: Value,
        why: impl Display,
        related: Option<Value>,
    ) {
        if self.is_explaining() {
            self.remark(function, false, subject, why.to_string().into_bytes(), related);
        }
    }

    /// No decision may depend on this: it only spares work that remarks alone need.
    #[inline]
    pub fn is_explaining(&self) -> bool {
        self.remarks.is_some()
    }

    #[cold]
    fn remark(
        &mut self,
        function: &Function,
        fired: bool,
        subject: Value,
        message: Vec<u8>,
        related: Option<Value>,
    ) {
        let remark = Remark {
            pass: self.pass,
            fired,
            message,
            block: function.describe_block(function.block_of(subject)),
            subject: function.excerpt(subject),
            related: related.map(|related| function.excerpt(related)).unwrap_or_default(),
        };
        self.remarks.get_or_insert_default().push((subject, remark));
    }
}

fn erase_unreachable(function: &mut Function, flow: &Flow) {
    if flow.order.len() < function.block_count() {
        let dead: Vec<Block> =
            function.blocks().filter(|&block| !flow.is_reachable(block)).collect();
        function.erase_blocks(&dead, |block| !flow.is_reachable(block));
    }
}
