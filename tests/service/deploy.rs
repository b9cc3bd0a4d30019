//! The files in `deploy/`: each goes through its checker, and its commands are run.
//!
//! No container and no service manager runs here. So only their folders and ports are replaced.

use std::fs;
use std::process::Command;

use phid_harness::farm::{self, Farm};
use phid_harness::server::Server;
use phid_harness::tools;
use serde_json::Value;

use crate::examples::{in_repository, path_with};
use crate::sandbox::{Expect, PHID, Sandbox};
use crate::shared::{get, terminate};

type Variables = Vec<(String, String)>;

/// A machine with the credentials that the files expect.
struct Site(Sandbox);

impl Site {
    fn new() -> Self {
        let sandbox = Sandbox::new();
        sandbox.command(in_repository("deploy/make-credentials.sh"), "etc localhost").succeeds();
        Self(sandbox)
    }

    fn localize(&self, text: &str) -> String {
        let [etc, home] = [&self.0.path("etc"), &self.0.home].map(|it| it.display().to_string());
        let moves =
            [(":7443", ":0"), (":9464", ":0"), ("/etc/phid", &etc), ("/var/cache/phid", &home)];
        moves.iter().fold(text.to_owned(), |text, (from, to)| text.replace(from, to))
    }

    fn phid(&self, arguments: &[String], variables: &Variables) -> Command {
        let mut command = self.0.phid(&self.localize(&arguments.join(" ")));
        command.envs(variables.iter().map(|(name, value)| (name, self.localize(value))));
        command
    }

    /// Starts the daemon, uses it from outside, calls `probe`, and stops it as a supervisor does.
    fn serves(&self, arguments: &[String], variables: &Variables, probe: impl FnOnce(&Server)) {
        let mut server = Server::start(&mut self.phid(arguments, variables)).unwrap();
        let client = |token: &str, args| {
            let mut command = self.0.phid(args);
            command.env("PHID_SERVER", format!("grpcs://{}", server.address));
            command.env("PHID_SERVER_CA", "etc/tls.crt").env("PHID_SERVER_TOKEN_FILE", token);
            command
        };
        client("etc/admin-token", "cache clear").succeeds();
        client("etc/token", "cache clear").fails_with("an admin's token");
        assert_eq!(client("etc/token", "opt in.ll").succeeds(), self.0.opt("in.ll").0);
        probe(&server);
        terminate(&server);
        assert!(server.child.wait().unwrap().success());
    }

    /// Runs a checker on a file of `deploy/`, and returns what it prints.
    fn check(&self, program: anyhow::Result<std::path::PathBuf>, arguments: &str) -> String {
        self.0.command(program.unwrap(), arguments).current_dir(in_repository("deploy")).succeeds()
    }

    fn yaml(&self, name: &str) -> Value {
        let convert =
            "import json, sys, yaml; print(json.dumps([*yaml.safe_load_all(open(sys.argv[1]))]))";
        let mut python = self.0.command(tools::checker("python").unwrap(), "-c");
        python.arg(convert).arg(in_repository("deploy").join(name));
        serde_json::from_str(&python.succeeds()).unwrap()
    }
}

fn read(name: &str) -> String {
    fs::read_to_string(in_repository("deploy").join(name)).unwrap()
}

fn after<'a>(text: &'a str, start: &'a str) -> impl Iterator<Item = &'a str> {
    text.lines().filter_map(move |line| line.strip_prefix(start))
}

fn assignments(text: &str, start: &str) -> Variables {
    let pairs = after(text, start).flat_map(|line| line.split(' ')).map(|it| it.split_once('='));
    pairs.map(Option::unwrap).map(|(name, value)| (name.into(), value.into())).collect()
}

fn items(array: &Value) -> &[Value] {
    array.as_array().unwrap()
}

fn text(value: &Value) -> String {
    value.as_str().unwrap().to_owned()
}

fn words(array: &Value) -> Vec<String> {
    items(array).iter().map(text).collect()
}

/// The words of the Dockerfile's last such instruction.
fn instruction(start: &str) -> Vec<String> {
    serde_json::from_str(after(&read("Dockerfile"), start).last().unwrap()).unwrap()
}

fn image_variables() -> Variables {
    assignments(&read("Dockerfile"), "ENV ")
}

#[test]
fn systemd_verifies_both_units() {
    let sandbox = Sandbox::new();
    for (unit, binary, manager) in [
        ("phid.service", "%h/.cargo/bin/phid", "--user"),
        ("phid-shared.service", "/usr/local/bin/phid", "--system"),
    ] {
        sandbox.write(unit, read(unit).replace(binary, PHID));
        let mut verify = sandbox.command("systemd-analyze", &format!("{manager} verify ./{unit}"));
        // It only warns about a setting that it does not know, so it must be silent too.
        assert_eq!(verify.env("XDG_RUNTIME_DIR", sandbox.path("")).succeeds(), "");
    }
}

#[test]
fn the_system_unit_serves() {
    let (site, mut unit) = (Site::new(), read("phid-shared.service"));
    for credential in after(&unit.clone(), "LoadCredential=") {
        let (name, path) = credential.split_once(':').unwrap();
        unit = unit.replace(&format!("%d/{name}\n"), &format!("{path}\n"));
    }
    let arguments: Vec<_> =
        after(&unit, "ExecStart=/usr/local/bin/phid ").map(String::from).collect();
    site.serves(&arguments, &assignments(&unit, "Environment="), |_| {});
}

#[test]
fn the_dockerfile_serves_and_its_health_check_tells() {
    let site = Site::new();
    site.check(tools::checker("hadolint"), "Dockerfile");
    let check = || site.phid(&instruction("HEALTHCHECK CMD ")[1..], &image_variables());
    site.serves(&instruction("CMD "), &image_variables(), |_| _ = check().succeeds());
    assert!(!check().output().unwrap().status.success());
}

#[test]
fn the_compose_file_serves_through_its_farm() {
    let site = Site::new();
    let model = site.check(tools::program("docker-compose"), "config --format json");
    let services = &serde_json::from_str::<Value>(&model).unwrap()["services"];
    let farm = Farm::start(|address, folder| {
        let arguments = words(&services["farm"]["command"]).join(" ");
        let arguments = arguments.replace("0.0.0.0:8980", &address.to_string());
        let arguments = arguments.replace("/var/cache/farm", folder.to_str().unwrap());
        Ok(duct::cmd(farm::buildbox()?.join("buildbox-casd"), arguments.split(' ')))
    });
    let (farm, mut variables) = (farm.unwrap(), image_variables());
    for secret in items(&services["phid"]["secrets"]) {
        assert!(variables.iter().any(|(_, path)| secret["target"] == **path), "{secret}");
    }
    for (name, value) in services["phid"]["environment"].as_object().unwrap() {
        variables.push((name.clone(), text(value).replace("grpc://farm:8980", &farm.url())));
    }
    site.serves(&instruction("CMD "), &variables, |_| {});
    // SIGTERM came right after the request, and the daemon waited for its upload.
    assert_eq!(site.0.stats()["farm"]["uploaded_entries"], 3);
}

#[test]
fn the_kubernetes_manifests_serve_and_their_probes_pass() {
    let site = Site::new();
    let verdict = site.check(tools::checker("kubernetes-validate"), "--strict kubernetes.yaml");
    assert_eq!(verdict.matches("passed").count(), 2);
    let container = &site.yaml("kubernetes.yaml")[1]["spec"]["template"]["spec"]["containers"][0];
    let own = items(&container["env"]).iter().map(|it| (text(&it["name"]), text(&it["value"])));
    let variables = image_variables().into_iter().chain(own).collect();
    site.serves(&words(&container["args"]), &variables, |server| {
        for probe in ["startupProbe", "livenessProbe", "readinessProbe"] {
            let probe = &container[probe]["httpGet"];
            assert_eq!(probe["port"], "metrics");
            let url =
                format!("{}://{}{}", text(&probe["scheme"]), server.metrics, text(&probe["path"]));
            assert_eq!(get(&site.0, &url, None).0, 200);
        }
    });
}

#[test]
fn the_ci_recipe_fills_a_farm_for_the_next_job() {
    let (site, farm) = (Site::new(), Farm::casd().unwrap());
    site.check(tools::program("actionlint"), "github-actions.yaml");
    let workflow = site.yaml("github-actions.yaml");
    let steps = items(&workflow[0]["jobs"]["build"]["steps"]);
    // The steps before these install phid.
    let scripts: Vec<_> = steps[steps.len() - 2..].iter().map(|step| text(&step["run"])).collect();
    let checkout = "cp \"$SOURCE\"/* . && mkdir bin
        for name in clang clang++; do ln -s \"$(command -v $name-22)\" bin/$name; done\n";
    let job = || {
        let runner = Sandbox::new();
        (runner.shell(&format!("{checkout}{}", scripts.concat())))
            .env("SOURCE", in_repository("examples/cmake"))
            .env("PATH", path_with(&[PHID.as_ref(), &runner.path("bin/clang")]))
            .envs([("PHID_FARM", &*farm.url()), ("PHID_FARM_WAIT", "2m")])
            .succeeds();
        runner.stats()["farm"].take()
    };
    assert_eq!(job()["compile_hits"], 0);
    assert!(job()["compile_hits"].as_u64() >= Some(2));
}
