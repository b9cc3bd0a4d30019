//! Settings, from `PHID_*` variables over a TOML file over the defaults.

mod farm;
mod secret;
mod server;
mod value;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fmt::{self, Display};
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs, io};

use etcetera::BaseStrategy;
use toml::Spanned;
use tracing::level_filters::LevelFilter;

pub use self::farm::FarmConfig;
pub use self::secret::{Secret, Token};
pub use self::server::{ListenConfig, LogFormat, RemoteConfig};
use self::value::{Value, exact_size, exact_time};

/// `docs/cli.md` describes each setting.
#[derive(Clone, Debug)]
pub struct Config {
    pub dir: PathBuf,
    /// `grpc://HOST:PORT` or `grpcs://HOST:PORT`. If set, no local daemon is used.
    pub server: Option<String>,
    pub remote: RemoteConfig,
    pub listen: ListenConfig,
    pub log_format: LogFormat,
    pub log_level: LevelFilter,
    pub jobs: u32,
    pub cache_size: u64,
    pub cache_memory: u64,
    pub request_memory: u64,
    pub idle_timeout: Duration,
    pub llvm_dis: Option<PathBuf>,
    pub llvm_as: Option<PathBuf>,
    pub disable: bool,
    pub recache: bool,
    pub read_only: bool,
    pub shard_size: Option<u32>,
    pub backend_jobs: usize,
    pub farm: FarmConfig,
    /// The `phid` binary that is started as the daemon. By default it is looked for on `PATH`.
    pub program: PathBuf,
    /// Called before the daemon is started, to undo what it should not inherit.
    pub before_spawn: fn(),
    /// The file that was looked for.
    pub file: Option<PathBuf>,
    sources: BTreeMap<&'static str, Source>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    Default,
    File { path: PathBuf, line: usize },
    Variable(String),
}

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("cannot read {0}")]
    Read(PathBuf, #[source] io::Error),
    #[error("{0}: {1}")]
    Invalid(Source, String),
}

struct Setting {
    name: &'static str,
    set: fn(&mut Config, &Value) -> Result<(), String>,
    get: fn(&Config) -> Option<OsString>,
}

const SETTINGS: &[Setting] = &[
    Setting {
        name: "dir",
        set: |config, value| value.path().map(|dir| config.dir = dir),
        get: |config| Some(config.dir.clone().into()),
    },
    Setting {
        name: "server",
        set: |config, value| value.address().map(|url| config.server = Some(url)),
        get: |config| config.server.clone().map(Into::into),
    },
    Setting {
        name: "jobs",
        set: |config, value| value.parse("a number").map(|jobs| config.jobs = jobs),
        get: |config| Some(config.jobs.to_string().into()),
    },
    Setting {
        name: "cache_size",
        set: |config, value| value.size().map(|size| config.cache_size = size),
        get: |config| Some(exact_size(config.cache_size)),
    },
    Setting {
        name: "cache_memory",
        set: |config, value| value.size().map(|size| config.cache_memory = size),
        get: |config| Some(exact_size(config.cache_memory)),
    },
    Setting {
        name: "request_memory",
        set: |config, value| value.size().map(|size| config.request_memory = size),
        get: |config| Some(exact_size(config.request_memory)),
    },
    Setting {
        name: "idle_timeout",
        set: |config, value| value.duration().map(|time| config.idle_timeout = time),
        get: |config| Some(exact_time(config.idle_timeout)),
    },
    Setting {
        name: "llvm_dis",
        set: |config, value| value.program().map(|tool| config.llvm_dis = Some(tool)),
        get: |config| config.llvm_dis.clone().map(Into::into),
    },
    Setting {
        name: "llvm_as",
        set: |config, value| value.program().map(|tool| config.llvm_as = Some(tool)),
        get: |config| config.llvm_as.clone().map(Into::into),
    },
    Setting {
        name: "disable",
        set: |config, value| value.switch().map(|on| config.disable = on),
        get: |config| Some(config.disable.to_string().into()),
    },
    Setting {
        name: "recache",
        set: |config, value| value.switch().map(|on| config.recache = on),
        get: |config| Some(config.recache.to_string().into()),
    },
    Setting {
        name: "read_only",
        set: |config, value| value.switch().map(|on| config.read_only = on),
        get: |config| Some(config.read_only.to_string().into()),
    },
    Setting {
        name: "shard_size",
        set: |config, value| {
            let size = value.parse::<NonZeroU32>("a number above 0");
            size.map(|size| config.shard_size = Some(size.get()))
        },
        get: |config| config.shard_size.map(|size| size.to_string().into()),
    },
    Setting {
        name: "backend_jobs",
        set: |config, value| value.parse("a number").map(|jobs| config.backend_jobs = jobs),
        get: |config| Some(config.backend_jobs.to_string().into()),
    },
    Setting {
        name: "log_format",
        set: |config, value| value.parse("`text` or `json`").map(|it| config.log_format = it),
        get: |config| Some(config.log_format.name().into()),
    },
    Setting {
        name: "log_level",
        set: |config, value| {
            let level = value.parse("`off`, `error`, `warn`, `info` or `debug`");
            level.map(|level| config.log_level = level)
        },
        get: |config| Some(config.log_level.to_string().into()),
    },
];

fn all_settings() -> impl Iterator<Item = &'static Setting> {
    SETTINGS.iter().chain(network_settings())
}

fn network_settings() -> impl Iterator<Item = &'static Setting> {
    server::SETTINGS.iter().chain(farm::SETTINGS)
}

impl Default for Config {
    fn default() -> Self {
        let user = etcetera::choose_base_strategy().ok();
        let homeless = || env::temp_dir().join(format!("phid-{}", rustix::process::geteuid()));
        Self {
            dir: (user.as_ref()).map_or_else(homeless, |user| user.cache_dir().join("phid")),
            server: None,
            remote: RemoteConfig::default(),
            listen: ListenConfig::default(),
            log_format: LogFormat::Text,
            log_level: LevelFilter::INFO,
            jobs: 0,
            cache_size: 1 << 30,
            cache_memory: 256 << 20,
            request_memory: 4 << 30,
            idle_timeout: Duration::from_secs(10 * 60),
            llvm_dis: None,
            llvm_as: None,
            disable: false,
            recache: false,
            read_only: false,
            shard_size: None,
            backend_jobs: 0,
            farm: FarmConfig::default(),
            program: "phid".into(),
            before_spawn: || {},
            file: user.map(|user| user.config_dir().join("phid/config.toml")),
            sources: BTreeMap::new(),
        }
    }
}

impl Config {
    /// Reads the configuration file and the environment. An empty variable counts as unset.
    pub fn load() -> Result<Self, ConfigError> {
        let variable = |name: &str| env::var_os(name).filter(|value| !value.is_empty());
        let mut config = Self::default();
        let chosen = variable("PHID_CONFIG").map(PathBuf::from);
        config.file = chosen.clone().or(config.file);
        if let Some(path) = config.file.clone() {
            match fs::read_to_string(&path) {
                Ok(text) => config.apply_file(&path, &text)?,
                Err(_) if chosen.is_none() && !path.exists() => {}
                Err(error) => return Err(ConfigError::Read(path, error)),
            }
        }
        for setting in all_settings() {
            if let Some(text) = variable(&setting.variable()) {
                config.apply(setting, &text, Source::Variable(setting.variable()))?;
            }
        }
        Ok(config)
    }

    /// The likeliest `dir`, for when the settings cannot be loaded.
    pub(crate) fn fallback_dir() -> PathBuf {
        let stated = env::var_os("PHID_DIR").filter(|dir| !dir.is_empty());
        stated.map_or_else(|| Self::default().dir, PathBuf::from)
    }

    /// Each setting's name, its value if it has one, and where that came from.
    pub fn settings(&self) -> impl Iterator<Item = (&'static str, Option<OsString>, &Source)> {
        all_settings().map(|setting| {
            let source = self.sources.get(setting.name).unwrap_or(&Source::Default);
            (setting.name, (setting.get)(self), source)
        })
    }

    /// The environment in which a daemon loads these same settings. It gets no secrets: it has
    /// no TCP port, and each request names its own farm.
    pub(crate) fn variables(&self) -> impl Iterator<Item = (String, OsString)> {
        let settings = SETTINGS.iter();
        settings
            .map(|setting| (setting.variable(), (setting.get)(self).unwrap_or_default()))
            .chain(network_settings().map(|setting| (setting.variable(), OsString::new())))
            .chain([("PHID_CONFIG".to_owned(), "/dev/null".into())])
    }

    fn apply_file(&mut self, path: &Path, text: &str) -> Result<(), ConfigError> {
        let at = |offset: usize| Source::File {
            path: path.to_owned(),
            line: 1 + text.bytes().take(offset).filter(|&b| b == b'\n').count(),
        };
        let table: BTreeMap<Spanned<String>, toml::Value> = toml::from_str(text).map_err(|e| {
            ConfigError::Invalid(at(e.span().map_or(0, |s| s.start)), e.message().to_owned())
        })?;
        for (name, value) in table {
            let source = at(name.span().start);
            let Some(setting) = all_settings().find(|s| s.name == name.get_ref()) else {
                let names: Vec<_> = all_settings().map(|setting| setting.name).collect();
                let names = names.join(", ");
                let message = format!("unknown setting `{name}`; the settings are {names}");
                return Err(ConfigError::Invalid(source, message));
            };
            let text = match value {
                toml::Value::String(text) => text,
                toml::Value::Integer(number) => number.to_string(),
                toml::Value::Boolean(on) => on.to_string(),
                _ => {
                    let message = format!("`{name}` must be a string, a whole number or a boolean");
                    return Err(ConfigError::Invalid(source, message));
                }
            };
            self.apply(setting, text.as_ref(), source)?;
        }
        Ok(())
    }

    fn apply(&mut self, setting: &Setting, text: &OsStr, from: Source) -> Result<(), ConfigError> {
        let base = match &from {
            Source::File { path, .. } => path.parent(),
            _ => None,
        };
        let base = base.unwrap_or(Path::new(""));
        if let Err(message) = (setting.set)(self, &Value { text, base }) {
            return Err(ConfigError::Invalid(from, message));
        }
        self.sources.insert(setting.name, from);
        Ok(())
    }
}

impl Setting {
    fn variable(&self) -> String {
        format!("PHID_{}", self.name.to_uppercase())
    }
}

impl Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Default => f.write_str("default"),
            Self::File { path, line } => write!(f, "{}:{line}", path.display()),
            Self::Variable(name) => f.write_str(name),
        }
    }
}
