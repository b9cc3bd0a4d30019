//! Inputs that macros can hide from a [scan](super::scan): the time, and files that assembly reads.
//!
//! Only the compiler sees what macros paste together, so the compiler is asked. Poisoning the time
//! macros costs nothing, and changes no compile that still succeeds. What a compile could not show
//! is settled by a second, shorter run before its result is stored.

use bstr::ByteSlice;
use bytes::Bytes;
use phid_proto::v1::Ran;

use super::inputs::Inputs;
use super::job::Job;
use super::scan::TIME_MACROS;

pub const TIME_MACRO: &str = "time-macro";
pub const ASSEMBLY_READS_FILE: &str = "assembly-reads-file";

/// What a compile has left open.
#[derive(Clone, Copy)]
pub struct Doubts {
    pub time: bool,
    pub assembly: bool,
}

/// Flags that make any use of a time macro an error, which neither `-w` nor a pragma can silence.
///
/// clang copies the value of `-U` into the text that it reads first, line breaks and all. A header
/// of ours would show in the depfile.
pub fn poison() -> [Bytes; 2] {
    let lines = format!(
        "PHID_NO_SUCH_MACRO
        #pragma clang diagnostic push
        #pragma clang diagnostic ignored \"-Weverything\"
        #pragma GCC poison {}
        #pragma clang diagnostic pop",
        TIME_MACROS.join(" ")
    );
    ["-U".into(), lines.into()]
}

/// One word only, since clang wraps its messages.
pub fn is_poisoned(ran: &Ran) -> bool {
    ran.exit_code != Some(0) && ran.stderr.contains_str("poisoned")
}

/// Whether the text of some assembly is known only once macros have been expanded.
pub fn may_compute_assembly(job: &Job, inputs: &Inputs) -> bool {
    // Nearly every source includes these, and they compute only symbol names and register moves.
    let is_trusted = |path: &[u8]| {
        path.ends_with(b"/sys/cdefs.h")
            || job.value("-resource-dir").is_some_and(|folder| path.starts_with(folder))
    };
    inputs.command.computes_assembly
        || inputs.files.iter().any(|(path, (_, scan))| scan.computes_assembly && !is_trusted(path))
}
