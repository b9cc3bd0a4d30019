//! Explains a module's functions: in parallel, and through the same cache as optimising them.

use phid_ir::{Canonical, Module, MovedLabels};
use phid_passes::{BlockOutline, Remark};
use rayon::prelude::*;

use super::answers::{Answer, Answers};
use super::{Error, Job, Report, stored};

/// All its IR has the names and numbers of the module.
#[derive(Default)]
pub struct Explained {
    pub name: Vec<u8>,
    pub is_optnone: bool,
    /// Why it was skipped, if it was.
    pub skipped: Option<String>,
    pub remarks: Vec<Remark>,
    pub before: Vec<BlockOutline>,
    /// Empty if the function stays as it is.
    pub after: Vec<BlockOutline>,
}

/// Explains `functions`, on the current rayon pool, where it also has each one `present`ed.
/// If several are at fault, the error is that of the first.
pub fn explain<T: Send>(
    job: &Job,
    module: &Module,
    functions: &[usize],
    present: impl Fn(Explained) -> T + Sync,
) -> Result<(Vec<T>, Report), Error> {
    let answers = Answers::new(job, module, true);
    let explain_one = |canonical: &mut Canonical, &function: &usize| {
        let mut report = Report::new(answers.settings.target);
        let explained = match answers.get(function, canonical, None)? {
            Answer::Done(bytes, origin) => {
                // An explanation keeps the input's numbers, so in it no label has moved.
                let labels = MovedLabels::default();
                let fill = |text: &[u8]| canonical.fill(module, text, &labels);
                let (stored, explained) = stored::decode_explained(bytes, &fill);
                report.count(&stored, origin);
                explained
            }
            Answer::Skipped(cause) => {
                report.count_skipped();
                Explained { skipped: Some(cause.to_string()), ..Explained::default() }
            }
        };
        let name = module.function_name_bytes(function).into_owned();
        Ok((present(Explained { name, ..explained }), report))
    };
    let results: Vec<Result<_, Error>> =
        functions.par_iter().map_init(Canonical::default, explain_one).collect();

    let (mut all, mut total) = (Vec::new(), Report::new(answers.settings.target));
    for result in results {
        let (presented, report) = result?;
        all.push(presented);
        total.add(&report);
    }
    Ok((all, total))
}
