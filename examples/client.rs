//! Optimises a module through the client library, with `phid` on `PATH`:
//!
//!     cargo run --example client -- examples/clamp.ll

use std::error::Error;
use std::io::{self, Write};
use std::{env, fs};

use phid_client::{Client, Config, Options};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let path = env::args_os().nth(1).ok_or("usage: client FILE.ll")?;
    let client = Client::new(Config::load()?);
    let options = Options { passes: Some("mem2reg,jump-threading".into()), ..Options::default() };
    let (module, report) = client.optimize(fs::read(path)?, &options).await?;
    io::stdout().write_all(&module)?;

    let counts = report.counts.unwrap_or_default();
    eprintln!("{} functions, {} cached", counts.functions, counts.cached);
    Ok(())
}
