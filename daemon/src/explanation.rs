//! The `Explain` call's own work: choosing functions, and putting each explanation into messages.

use imara_diff::{Algorithm, Diff, InternedInput};
use phid_ir::Module;
use phid_passes::{BlockOutline, PASSES, Remark, Role};
use phid_proto::printable;
use phid_proto::v1::explanation::State;
use phid_proto::v1::line::Kind;
use phid_proto::v1::{self, Edge, ExplainOptions, Explanation, Line, Outline};
use tonic::Status;

use crate::engine::{self, Explained, Job, Report};
use crate::task::Failure;

const MOST_SUGGESTIONS: usize = 5;
/// Names in a status are cut to this many characters, because it travels in a header.
const STATUS_NAME_CHARS: usize = 200;

pub fn explain(job: &Job, options: &ExplainOptions) -> Result<(Vec<Explanation>, Report), Failure> {
    let module = job.index()?;
    let functions = choose(&module, &options.functions).map_err(Failure::Other)?;
    let present = |explained| message(explained, options.outlines).split();
    let (messages, report) = engine::explain(job, &module, &functions, present)?;
    Ok((messages.into_iter().flatten().collect(), report))
}

/// The functions that have the `wanted` names, or all of them, in text order.
fn choose(module: &Module, wanted: &[String]) -> Result<Vec<usize>, Status> {
    let all = 0..module.function_count();
    if wanted.is_empty() {
        return Ok(all.collect());
    }
    let names: Vec<_> = all.map(|index| printable(&module.function_name_bytes(index))).collect();
    let find = |wanted: &String| {
        let position = |wanted: &str| names.iter().position(|name| name == wanted);
        let bare = wanted.strip_prefix('@').unwrap_or(wanted);
        position(wanted).or_else(|| position(bare)).ok_or_else(|| not_found(bare, &names))
    };
    let mut functions = wanted.iter().map(find).collect::<Result<Vec<_>, _>>()?;
    functions.sort_unstable();
    functions.dedup();
    Ok(functions)
}

fn not_found(wanted: &str, names: &[String]) -> Status {
    let clip = |name: &str| name.chars().take(STATUS_NAME_CHARS).collect::<String>();
    let wanted = clip(&printable(wanted.as_bytes()));
    let folded = wanted.to_lowercase();
    // A mangled name holds the plain one, so to contain it is as good as to be a slip away.
    let distance = |name: &String| {
        let name = name.to_lowercase();
        let distance = strsim::osa_distance(&clip(&name), &folded);
        (name.contains(&folded) || distance <= folded.len().div_ceil(4)).then_some(distance)
    };
    let mut near: Vec<_> = names.iter().filter_map(|name| Some((distance(name)?, name))).collect();
    near.sort_unstable();
    let near = near.iter().take(MOST_SUGGESTIONS).map(|(_, name)| format!("`{}`", clip(name)));
    let hint = match near.collect::<Vec<_>>().join(", ") {
        near if near.is_empty() => near,
        near => format!("; did you mean {near}?"),
    };
    Status::not_found(format!("no function named `{wanted}` is defined{hint}"))
}

fn message(explained: Explained, with_outlines: bool) -> Explanation {
    let state = match &explained {
        Explained { skipped: Some(_), .. } => State::Skipped,
        Explained { is_optnone: true, .. } => State::Optnone,
        Explained { after, .. } if after.is_empty() => State::Unchanged,
        _ => State::Changed,
    };
    let [mut before, mut after] = [&explained.before, &explained.after]
        .map(|blocks| (with_outlines && !blocks.is_empty()).then(|| outline(blocks)));
    if let (Some(before), Some(after)) = (&mut before, &mut after) {
        mark_differences(&mut before.lines, &mut after.lines);
    }
    Explanation {
        name: printable(&explained.name),
        state: state.into(),
        reason: printable(explained.skipped.unwrap_or_default().as_bytes()),
        remarks: explained.remarks.iter().map(remark).collect(),
        before,
        after,
        is_continuation: false,
    }
}

fn remark(remark: &Remark) -> v1::Remark {
    v1::Remark {
        pass: PASSES[remark.pass].name.to_owned(),
        fired: remark.fired,
        message: one_line(&remark.message),
        block: one_line(&remark.block),
        subject: one_line(&remark.subject),
        related: one_line(&remark.related),
    }
}

fn outline(blocks: &[BlockOutline]) -> Outline {
    let mut outline = Outline::default();
    for (index, block) in (0..).zip(blocks) {
        let mut push = |kind: Kind, text: &[u8]| {
            outline.lines.push(Line { text: one_line(text), kind: kind.into(), differs: false });
        };
        push(Kind::Label, &block.name);
        for (role, text) in &block.instructions {
            match role {
                Role::Safe => push(Kind::Safe, text),
                Role::Unsafe => push(Kind::Unsafe, text),
                Role::Phi => push(Kind::Phi, text),
                Role::Debug => push(Kind::Debug, text),
                // A switch keeps its lines, so that a change to one case is one line of the diff.
                Role::Terminator => lines(text).for_each(|line| push(Kind::Terminator, line)),
            }
        }
        let edges = block.successors.iter().map(|&(to, back)| Edge { from: index, to, back });
        outline.edges.extend(edges);
        outline.dominators.extend(block.idom.map(|from| Edge { from, to: index, back: false }));
    }
    outline
}

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii).filter(|line| !line.is_empty())
}

/// Canonical text escapes what is inside strings, so these tabs and line breaks are only layout.
fn one_line(text: &[u8]) -> String {
    if !text.contains(&b'\n') && !text.contains(&b'\t') {
        return printable(text.trim_ascii());
    }
    let words = lines(text).flat_map(|line| line.split(|&byte| byte == b'\t'));
    printable(&words.collect::<Vec<_>>().join(&b' '))
}

fn mark_differences(before: &mut [Line], after: &mut [Line]) {
    let mut input = InternedInput::default();
    input.update_before(before.iter().map(|line| line.text.as_str()));
    input.update_after(after.iter().map(|line| line.text.as_str()));
    // The histogram algorithm is quadratic in the many small changes that mem2reg makes.
    let mut diff = Diff::compute(Algorithm::Myers, &input);
    diff.postprocess_no_heuristic(&input);
    (0..).zip(before).for_each(|(index, line)| line.differs = diff.is_removed(index));
    (0..).zip(after).for_each(|(index, line)| line.differs = diff.is_added(index));
}
