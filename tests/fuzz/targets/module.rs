//! Any bytes give an error that can be shown, or output that we accept in turn. Never a panic.

#![no_main]

use phid_ir::Location;
use phid_passes::{Pipeline, optimize_text};

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    match optimize_text(text, &Pipeline::default(), None) {
        Err(error) => drop(Location::of(text, error.offset())),
        Ok(first) if first.text != text => {
            if let Err(error) = optimize_text(&first.text, &Pipeline::default(), None) {
                panic!("{error} at {:?}", Location::of(&first.text, error.offset()));
            }
        }
        Ok(_) => {}
    }
});
