use std::path::PathBuf;
use std::{env, fs};

use prost::Message;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=phid");
    let descriptors = protox::compile(["phid/v1/phid.proto", "phid/v1/launcher.proto"], ["."])?;
    let out_dir = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out_dir.join("descriptors.bin"), descriptors.encode_to_vec())?;

    let mut builder = tonic_prost_build::configure().bytes(".").btree_map(".");
    // These are also the JSON of `--report`, `phid stats` and `phid explain`. The defaults let
    // a statistics file outlive the addition of a field.
    for message in [
        "Counts",
        "LayerCounts",
        "Statistics",
        "LauncherStatistics",
        "FarmStatistics",
        "CacheUsage",
        "Remark",
    ] {
        builder = builder.type_attribute(
            format!(".phid.v1.{message}"),
            "#[derive(serde::Serialize, serde::Deserialize)] #[serde(default)]",
        );
    }
    Ok(builder.compile_fds(descriptors)?)
}
