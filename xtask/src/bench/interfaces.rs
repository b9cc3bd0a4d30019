//! The other ways to reach the passes, each against `opt`.

use std::path::Path;
use std::{fs, process};

use anyhow::{Context, Result};
use duct::cmd;
use phid_client::{Client, Config, Options};
use phid_harness::llvm::Llvm;
use phid_harness::server::Server;
use phid_harness::tools::located;

use super::race::Runner;
use super::{Bench, Module, PEER_PASSES, heading};
use crate::corpus::modules::Variant;
use crate::corpus::projects::LIBWEBP;
use crate::workspace;

impl Bench {
    pub(super) fn bitcode(&self, modules: &[Module]) -> Result<()> {
        heading("Bitcode", "Module | `opt` | Empty cache | One function edited | Unchanged");
        let output = &self.track.output;
        for Module { name, variant, path } in modules {
            let assemble = |text: &Path, name| {
                let bitcode = self.track.daemon.scratch(name);
                Llvm::NEWEST.tool("llvm-as", [text, "-o".as_ref(), &bitcode]).run().map(|_| bitcode)
            };
            let edited = Variant { edited: true, ..*variant }.modules()?.remove(0);
            let (original, edited) = (assemble(path, "in.bc")?, assemble(&edited, "edited.bc")?);
            let phid = |input| self.phid(input, &["--bitcode"]);
            let peer = self.file_to_file(["-disable-verify", PEER_PASSES].into_iter(), &original);
            let runners = [
                Llvm::NEWEST.tool("opt", peer).into(),
                self.cold(phid(&original)),
                Runner::after(vec![self.clear(), phid(&original)], phid(&edited)),
                self.warm(phid(&original)),
            ];
            let [peer, ours @ ..] = self.track.race(runners)?;
            let megabytes = fs::metadata(output)?.len() as f64 / 1e6;
            println!("| {name}, {megabytes:.1} MB | {}", against(peer, &ours));
        }
        Ok(())
    }

    pub(super) fn interfaces(&self, modules: &[Module]) -> Result<()> {
        heading("Interfaces", "Module | Through | `opt` | Empty cache | Unchanged");
        let (daemon, output) = (&self.track.daemon, &self.track.output);
        let mut serve = process::Command::new(&self.binary);
        serve.args(["serve", "--listen", "127.0.0.1:0"]).env_clear();
        let server = Server::start(serve.env("PHID_DIR", daemon.scratch("shared")))?;
        let shared =
            ["env".into(), format!("PHID_DIR={}", daemon.scratch("shared").display()).into()];
        // Verifying waits for the cache to be written, as the track does for its own daemon.
        let [clear, settle] =
            ["clear", "verify"].map(|action| daemon.wrapped(&shared, ["cache", action]));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let mut config = Config::load()?;
        (config.dir, config.server) = (daemon.scratch("phid"), None);
        config.program = self.binary.clone();
        let client = Client::new(config);

        for Module { name, path, .. } in modules {
            let text = bytes::Bytes::from(fs::read(path)?);
            let library = || {
                let (module, _) =
                    runtime.block_on(client.optimize(text.clone(), &Options::default()))?;
                Ok(fs::write(output, module.first_chunk::<64>().context("it is too short")?)?)
            };
            let over_tcp = daemon.wrapped(
                &["env".into(), format!("PHID_SERVER=grpc://{}", server.address).into()],
                self.phid_arguments(path, &[]),
            );
            let redirected = daemon.phid(["opt"]).stdin_path(path).stdout_path(output);
            let piped = cmd!(located("cat"), path)
                .pipe(daemon.phid(["opt"]))
                .pipe(cmd!(located("cat")))
                .stdout_path(output);
            let explain = |flags: &[&str]| {
                let words = ["explain", path.to_str().unwrap_or_default()].into_iter();
                daemon.phid(words.chain(flags.iter().copied())).stdout_path(output)
            };
            let both = |command: duct::Expression| [self.cold(command.clone()), self.warm(command)];
            let ways = [
                ("`< IN > OUT`", both(redirected)),
                ("Pipes from and to `cat`", both(piped)),
                (
                    "TCP",
                    [&clear, &settle].map(|last| {
                        Runner::after(vec![over_tcp.clone(), last.clone()], over_tcp.clone())
                    }),
                ),
                (
                    "The Rust client",
                    [vec![self.clear()], vec![self.phid(path, &[])]]
                        .map(|setup| Runner { setup, work: Box::new(library) }),
                ),
                ("`explain --brief`", both(explain(&["--brief"]))),
                ("`explain`", both(explain(&[]))),
                ("`explain --html`", both(explain(&["--html", "-"]))),
            ];
            let (labels, runners): (Vec<_>, Vec<_>) = ways.into_iter().unzip();
            let peer = Llvm::NEWEST.tool("opt", self.opt_arguments(path, Some(PEER_PASSES)));
            let runners: Vec<_> = runners.into_iter().flatten().chain([peer.into()]).collect();
            let times = self.track.race_all(&runners)?;
            let (&peer, ours) = times.split_last().context("too few times")?;
            for (way, ours) in labels.iter().zip(ours.chunks(2)) {
                println!("| {name} | {way} | {}", against(peer, ours));
            }
        }
        self.one_and_many()
    }

    fn one_and_many(&self) -> Result<()> {
        let tiny = workspace::root().join("examples/clamp.ll");
        let (phid, peer) = (self.phid(&tiny, &[]), self.opt_arguments(&tiny, Some(PEER_PASSES)));
        let runners =
            [Llvm::NEWEST.tool("opt", peer).into(), self.cold(phid.clone()), self.warm(phid)];
        let [peer, ours @ ..] = self.track.race(runners)?;
        println!("| `examples/clamp.ll` | Files | {}", against(peer, &ours));

        // The outputs go to a folder, and each command's account of them to the track's file.
        let (inputs, output) = (Variant::ssa(&LIBWEBP).modules()?, &self.track.output);
        let folder = self.track.daemon.scratch("many/");
        let flags = ["opt".as_ref(), "-o".as_ref(), &*folder, "--report".as_ref(), output];
        let phid = self.track.daemon.phid(flags.into_iter().chain(inputs.iter().map(|it| &**it)));
        let script = format!(
            "{} -disable-verify -S '{PEER_PASSES}' \"$1\" -o \"$0/${{1##*/}}\" && echo",
            Llvm::NEWEST.program("opt")
        );
        let names: String = inputs.iter().map(|input| format!("{}\0", input.display())).collect();
        let cores = format!("-P{}", std::thread::available_parallelism()?);
        let peer =
            cmd!(located("xargs"), "-0n1", cores, "sh", "-c", script, &folder).stdin_bytes(names);
        let runners = [self.cold(phid.clone()), self.warm(phid), peer.stdout_path(output).into()];
        let [ours @ .., peer] = self.track.race(runners)?;
        println!("| libwebp, {} files | One command | {}", inputs.len(), against(peer, &ours));
        Ok(())
    }
}

/// The rest of a row: the peer's time, and each of ours with how many times as fast it is.
fn against(peer: f64, ours: &[f64]) -> String {
    let cells = ours.iter().map(|time| format!(" {time:.1} ms ({:.1}x) |", peer / time));
    format!("{peer:.0} ms |{}", cells.collect::<String>())
}
