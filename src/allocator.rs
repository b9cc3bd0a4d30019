//! mimalloc, without its cost to a command that lives for a millisecond.
//!
//! Its heap asks for huge pages, which the daemon gains from. But the first few allocations then
//! make the kernel clear 4 MiB: 0.2 ms as a rule, and 8 ms in a virtual machine whose host has
//! taken the pages back. So huge pages are off until the arguments have been parsed, and in
//! the launcher until it starts a process.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rustix::thread::{disable_transparent_huge_pages, transparent_huge_pages_are_disabled};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

static SUSPENDED: AtomicBool = AtomicBool::new(false);

// Rust's runtime allocates before `main`, so this has to run earlier still.
// SAFETY: the section holds pointers to functions of this type, and this one needs no runtime.
#[unsafe(link_section = ".init_array")]
#[used]
static BEFORE_MAIN: extern "C" fn() = suspend_huge_pages;

extern "C" fn suspend_huge_pages() {
    if transparent_huge_pages_are_disabled() == Ok(false) {
        SUSPENDED.store(disable_transparent_huge_pages(true).is_ok(), Relaxed);
    }
}

/// Must come before any child is started, since children inherit the setting.
pub fn resume_huge_pages() {
    if SUSPENDED.load(Relaxed) {
        let _ = disable_transparent_huge_pages(false);
    }
}
