//! Whether a result would be the same in another checkout.
//!
//! Finding no path in the object is not enough: `sizeof __FILE__` leaves none. So a source that
//! could use its absolute path is taken to do so.

use bstr::ByteSlice;
use phid_proto::path_of;

use super::checkout::Checkout;
use super::inputs::Inputs;
use super::job::Job;

/// Says how the checkout's path may have reached the outputs, if it may have.
pub fn obstacle(
    job: &Job,
    checkout: &Checkout,
    inputs: &Inputs,
    object: &[u8],
    stderr: &[u8],
) -> Option<&'static str> {
    let root = &checkout.root[..];
    let has_absolute_paths = inputs.files.keys().any(|path| checkout.holds(path));
    let shows = |map| has_absolute_paths && !checkout.is_mapped(job, map);
    let has_debug_info = job.value("-debug-info-kind=").is_some();
    // Those that follow links have a path of their own.
    let resolves_paths = job.value("-fdiagnostics-absolute-paths").is_some();

    if root.is_empty() {
        None
    } else if job.needs_whole().is_some_and(|reason| reason.name != "other-target") {
        Some("its flags can hide a path in the object")
    } else if object.contains_str(root) || (has_debug_info && shows("-fdebug-prefix-map=")) {
        Some("the object holds paths; -ffile-prefix-map hides them")
    } else if shows("-fmacro-prefix-map=") && may_use_own_path(inputs) {
        Some("the source may use __FILE__; -ffile-prefix-map fixes its value")
    } else if stderr.contains_str(root) || (resolves_paths && !stderr.is_empty()) {
        Some("its warnings hold paths")
    } else if has_absolute_name(checkout, inputs) {
        Some("it includes a file by an absolute name")
    } else {
        None
    }
}

/// The standard library only ever prints a path, so its uses show in the object.
fn may_use_own_path(inputs: &Inputs) -> bool {
    let is_standard = |path: &[u8]| {
        path.starts_with(b"/usr/") && (path.ends_with(b"/assert.h") || path.contains_str("/c++/"))
    };
    let mut files = inputs.files.iter();
    inputs.command.tells_path
        || files.any(|(path, (_, scan))| scan.tells_path && !is_standard(path))
}

/// Whether a file may have been named in a way that does not move with the checkout.
fn has_absolute_name(checkout: &Checkout, inputs: &Inputs) -> bool {
    let scans = inputs.files.values().map(|(_, scan)| &**scan).chain([&inputs.command]);
    let mut names = scans.flat_map(|scan| scan.included.iter().chain(&scan.probed));
    let is_computed = |includer: &[u8], path: &[u8]| {
        let mut names = inputs.files[includer].1.included.iter();
        !names.any(|name| path_of(name).file_name() == path_of(path).file_name())
    };
    names.any(|name| checkout.overlaps(name))
        || inputs.files.keys().any(|path| checkout.overlaps(path) && !checkout.holds(path))
        || inputs.edges.iter().any(|(from, to)| checkout.holds(to) && is_computed(from, to))
}
