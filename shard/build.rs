//! Tells the daemon's build where this crate's source is, since cache keys depend on it.

fn main() {
    let folder = std::env::var("CARGO_MANIFEST_DIR").expect("cargo sets it");
    println!("cargo::metadata=source={folder}/src");
    println!("cargo::rerun-if-changed=build.rs");
}
