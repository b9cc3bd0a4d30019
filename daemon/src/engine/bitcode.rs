//! Optimises bitcode through its sketch, with the same passes and the same cache as text.

use std::ops::Range;

use phid_ir::bitcode::{Bitcode, Unsupported};
use phid_ir::{Canonical, MovedLabels};
use rayon::prelude::*;

use super::answers::{Answer, Answers};
use super::{Error, Job, Report, Sink, batches, stored};

/// Then only the text that LLVM's tools give can show the user where the trouble is.
const AT_FAULT: Unsupported = Unsupported("a function that is invalid or has to be skipped");

pub fn optimize(job: &Job, sink: &mut Sink) -> Result<Report, Error> {
    let bitcode = Bitcode::read(job.text)?;
    let job = &Job { text: &bitcode.sketch()?, ..*job };
    let module = job.index().map_err(without_place)?;
    let answers = Answers::new(job, &module, false);

    let batch = |functions: Range<usize>| {
        let (mut blocks, mut report) = (Vec::new(), Report::new(answers.settings.target));
        let mut canonical = Canonical::default();
        for function in functions {
            let answer = answers.get(function, &mut canonical, None).map_err(without_place)?;
            let Answer::Done(bytes, origin) = answer else { return Err(AT_FAULT.into()) };
            let stored = stored::decode(bytes);
            report.count(&stored, origin);
            // A sketch takes the address of no block.
            let body =
                stored.body.map(|body| canonical.fill(&module, &body, &MovedLabels::default()));
            blocks.push(body.map(|body| bitcode.encode(function, &body)).transpose()?);
        }
        Ok((blocks, report))
    };
    let done: Vec<_> = batches(&module).into_par_iter().map(batch).collect::<Result<_, Error>>()?;
    let (mut blocks, mut total) = (Vec::new(), Report::new(answers.settings.target));
    for (more, report) in done {
        blocks.extend(more);
        total.add(&report);
    }
    sink(&mut bitcode.splice(blocks)?).map_err(Error::Sink)?;
    Ok(total)
}

/// A place in a sketch would mean nothing to the user.
fn without_place(error: Error) -> Error {
    match error {
        Error::Invalid(_) | Error::Limit(_) => AT_FAULT.into(),
        other => other,
    }
}
