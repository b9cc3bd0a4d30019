//! Keeps aggregates whole across PHIs.
//!
//! *Sinking* turns a PHI of like `extractvalue`s or `insertvalue`s into one of them, below PHIs of
//! their operands. *Rebuilding* finds an aggregate that is put together from the fields of another:
//!
//! ```text
//! %l = phi [ %u.0, %west ], [ %v.0, %east ]
//! %r = phi [ %u.1, %west ], [ %v.1, %east ]    =>    %w = phi [ %u, %west ], [ %v, %east ]
//! %w = insertvalue (insertvalue poison, %l, 0), %r, 1
//! ```
//!
//! Every field must be copied, to any depth, so that no undef field is filled with poison. Field
//! PHIs must share a block, so that all fields come from the same trip round a loop. Each rewrite
//! lowers the number of these two instructions.

use hashbrown::HashSet;
use phid_ir::{Block, Function, Opcode, Type, Value};
use smallvec::{SmallVec, smallvec};

use crate::analysis::flow::Flow;
use crate::context::Context;
use crate::worklist::Worklist;

type Path = SmallVec<[u32; 4]>;

pub fn run(function: &mut Function, context: &mut Context) {
    if !function.may_hold(Opcode::ExtractValue) && !function.may_hold(Opcode::InsertValue) {
        return;
    }
    let flow = context.flow(function);
    // Rebuilding goes first: it needs one PHI where sinking would make one for each field.
    loop {
        let rebuilt = rebuild_all(function, context, &flow);
        let mut phis: Worklist = context
            .phis(function)
            .into_iter()
            .filter(|&phi| is_field_access(function, function.operand(phi, 0)))
            .collect();
        let mut sunk = false;
        while let Some(phi) = phis.pop(function) {
            sunk |= sink(function, context, phi, &mut phis);
        }
        if !(rebuilt || sunk) || !context.work.spend(function.size()) {
            return;
        }
    }
}

fn is_field_access(function: &Function, value: Value) -> bool {
    matches!(function.op(value), Opcode::ExtractValue | Opcode::InsertValue)
}

fn sink(
    function: &mut Function,
    context: &mut Context,
    phi: Value,
    worklist: &mut Worklist,
) -> bool {
    let inputs: SmallVec<[Value; 4]> = function.operands(phi).collect();
    let (first, block) = (inputs[0], function.block_of(phi));
    let operand_types = |input| function.operands(input).map(|operand| function.ty(operand));
    let is_alike = |&input: &Value| {
        function.operation(input) == function.operation(first)
            && operand_types(input).eq(operand_types(first))
    };
    if !is_field_access(function, first)
        || !inputs.iter().all(is_alike)
        || inputs.iter().all(|&input| input == first)
    {
        return false;
    }
    if !function.operands(first).all(|operand| function.can_be_joined(function.ty(operand))) {
        return false;
    }
    if let Some(&shared) = inputs.iter().find(|&&input| function.only_user(input) != Some(phi)) {
        context.refused(
            function,
            phi,
            "an input has other users, so sinking it would add work",
            Some(shared),
        );
        return false;
    }
    let Some(place) = function.insertion_point(block) else {
        context.refused(function, phi, "a catchswitch block can hold no other instruction", None);
        return false;
    };
    context.fired(function, phi, "its inputs became one instruction below it", Some(first));

    let mut operands: SmallVec<[Value; 2]> = smallvec![];
    for index in 0..function.operand_count(first) {
        let values: SmallVec<[Value; 4]> =
            inputs.iter().map(|&input| function.operand(input, index)).collect();
        operands.push(function.merge_values(block, function.ty(values[0]), &values));
    }
    let sunk = function.copy(first, |index, _| operands[index]);
    inputs.iter().for_each(|&input| function.intersect_attachments(sunk, input));
    function.insert_before(sunk, place);
    function.inherit_name(sunk, phi);
    function.replace_and_sweep(phi, sunk);
    worklist.push_phis(function, operands.into_iter().chain(function.users(sunk)));
    true
}

fn rebuild_all(function: &mut Function, context: &mut Context, flow: &Flow) -> bool {
    if !function.may_hold(Opcode::InsertValue) || !function.may_hold(Opcode::ExtractValue) {
        return false;
    }
    let continues = |function: &Function, insert, user| {
        function.op(user) == Opcode::InsertValue && function.operand(user, 0) == insert
    };
    let is_last_insert = |&at: &Value| {
        function.op(at) == Opcode::InsertValue
            && function.users(at).any(|user| !continues(function, at, user))
    };
    let inserts: Vec<Value> = flow
        .order
        .iter()
        .flat_map(|&block| function.instructions(block))
        .filter(is_last_insert)
        .collect();
    let mut changed = false;
    for insert in inserts {
        if function.op(insert) == Opcode::InsertValue
            && let Some(whole) = rebuild(function, context, flow, insert)
        {
            context.fired(
                function,
                insert,
                "it only rebuilds an aggregate from its own fields",
                Some(whole),
            );
            function.replace_and_sweep(insert, whole);
            changed = true;
        }
    }
    changed
}

/// The existing aggregate, or a new PHI of aggregates, that `insert` equals.
fn rebuild(
    function: &mut Function,
    context: &mut Context,
    flow: &Flow,
    insert: Value,
) -> Option<Value> {
    let ty = function.ty(insert);
    let Fields { fields, base } = fields_of(function, context, insert)?;
    let phi = fields.iter().map(|field| field.1).find(|&value| function.op(value) == Opcode::Phi);
    let source_on = |edge: Option<(Block, usize)>| {
        let translate =
            |value| edge.map_or(value, |(block, edge)| function.translate(value, block, edge));
        let mut sources = fields
            .iter()
            .map(|(path, value)| source_of(function, translate(*value), path, ty))
            .chain(base.map(|base| Some(translate(base))));
        sources.next()?.filter(|&first| sources.all(|source| source == Some(first)))
    };
    let Some(block) = phi.map(|phi| function.block_of(phi)) else {
        let source = source_on(None);
        if source.is_none() && base.is_some_and(|base| function.op(base) == Opcode::Undef) {
            context.refused(function, insert, "not every field is copied", None);
        }
        return source;
    };

    if !context.work.spend(fields.len() * function.edge_count(block)) {
        return None;
    }
    let sources: SmallVec<[Value; 4]> = (0..function.edge_count(block))
        .map(|edge| source_on(Some((block, edge))))
        .collect::<Option<_>>()?;
    // A field that does not pass through a PHI reads its source now, not as it was on the edge.
    let has_direct_field = fields
        .iter()
        .map(|field| field.1)
        .chain(base)
        .any(|value| !function.is_phi_of(value, block));
    if has_direct_field && !flow.is_available(function, sources[0], block) {
        context.refused(
            function,
            insert,
            "its fields may come from different trips round a loop",
            phi,
        );
        return None;
    }
    Some(function.merge_values(block, ty, &sources))
}

struct Fields {
    /// What the inserts leave at each path. No path is the start of another.
    fields: Vec<(Path, Value)>,
    /// The aggregate that supplies the rest, if the fields do not cover the type.
    base: Option<Value>,
}

/// Reads a chain of inserts, and the chains that it inserts, from last to first.
fn fields_of(function: &Function, context: &mut Context, insert: Value) -> Option<Fields> {
    let ty = function.ty(insert);
    let total =
        function.leaves(ty, &[]).filter(|&total| total < u64::MAX && function.has_known_fields(ty));
    let (mut fields, mut covered) = (Vec::new(), Some(0_u64));
    // Paths that a later insert has written, and the paths that lead to those.
    let (mut written, mut entered) = (HashSet::<Path>::new(), HashSet::<Path>::new());
    let mut chains: SmallVec<[(Path, Value); 2]> = smallvec![(Path::new(), insert)];
    let (mut base, mut is_nested) = (None, false);
    while let Some((prefix, mut link)) = chains.pop() {
        while function.op(link) == Opcode::InsertValue && (total.is_none() || covered != total) {
            let path: Path = prefix.iter().chain(function.indices(link)).copied().collect();
            let value = function.operand(link, 1);
            link = function.operand(link, 0);
            if !context.work.spend(path.len()) {
                return None;
            }
            let mut starts = (prefix.len() + 1..=path.len()).map(|length| &path[..length]);
            if starts.clone().any(|start| written.contains(start)) {
                continue;
            }
            if entered.contains(&path)
                || !matches!(
                    function.op(value),
                    Opcode::Phi | Opcode::ExtractValue | Opcode::InsertValue
                )
            {
                return None;
            }
            starts.next_back();
            entered.extend(starts.map(Path::from_slice));
            written.insert(path.clone());
            if function.op(value) == Opcode::InsertValue {
                is_nested = true;
                chains.push((path, value));
            } else {
                covered = covered
                    .zip(function.leaves(ty, &path))
                    .and_then(|(covered, more)| covered.checked_add(more));
                fields.push((path, value));
            }
        }
        base = base.or(Some(link));
    }
    match total.is_some() && covered == total {
        true => Some(Fields { fields, base: None }),
        // What an inner chain leaves out comes from a base of its own.
        false => (!is_nested).then_some(Fields { fields, base }),
    }
}

/// The aggregate of type `ty` from which `value` was read at `path`, in one step or several.
fn source_of(function: &Function, mut value: Value, mut path: &[u32], ty: Type) -> Option<Value> {
    while !path.is_empty() {
        if function.op(value) != Opcode::ExtractValue {
            return None;
        }
        path = path.strip_suffix(function.indices(value))?;
        value = function.operand(value, 0);
    }
    (function.ty(value) == ty).then_some(value)
}
