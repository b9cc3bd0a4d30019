//! Settings, from `PHID_*` variables over a TOML file over the defaults.

mod farm;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fmt::{self, Display};
use std::num::NonZeroU32;
use std::path::{self, Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;
use std::{env, fs, io};

use bytesize::ByteSize;
use etcetera::BaseStrategy;
use toml::Spanned;

pub use self::farm::{FarmConfig, Secret};

/// `docs/cli.md` describes each setting.
#[derive(Clone, Debug)]
pub struct Config {
    pub dir: PathBuf,
    /// `grpc://HOST:PORT`. If set, no local daemon is used.
    pub server: Option<String>,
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
        get: |config| Some(humantime::Duration::from(config.idle_timeout).to_string().into()),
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
];

fn all_settings() -> impl Iterator<Item = &'static Setting> {
    SETTINGS.iter().chain(farm::SETTINGS)
}

impl Default for Config {
    fn default() -> Self {
        let user = etcetera::choose_base_strategy().ok();
        let homeless = || env::temp_dir().join(format!("phid-{}", rustix::process::geteuid()));
        Self {
            dir: (user.as_ref()).map_or_else(homeless, |user| user.cache_dir().join("phid")),
            server: None,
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

    /// The environment in which a daemon loads these same settings. It gets no farm, since each
    /// request names its own.
    pub(crate) fn variables(&self) -> impl Iterator<Item = (String, OsString)> {
        let settings = SETTINGS.iter();
        settings
            .map(|setting| (setting.variable(), (setting.get)(self).unwrap_or_default()))
            .chain(farm::SETTINGS.iter().map(|setting| (setting.variable(), OsString::new())))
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

/// A setting as the user wrote it.
struct Value<'a> {
    text: &'a OsStr,
    /// What a relative path is relative to.
    base: &'a Path,
}

impl Value<'_> {
    fn parse<T: FromStr>(&self, expected: &str) -> Result<T, String> {
        let value = self.text.to_str().and_then(|text| text.parse().ok());
        value.ok_or_else(|| format!("expected {expected}, not `{}`", self.text.display()))
    }

    fn switch(&self) -> Result<bool, String> {
        match self.text.to_str() {
            Some("1") => Ok(true),
            Some("0") => Ok(false),
            _ => self.parse("`true`, `false`, `1` or `0`"),
        }
    }

    fn size(&self) -> Result<u64, String> {
        let size: ByteSize = self.parse("a size such as `500MB` or `2GiB`")?;
        Ok(size.as_u64())
    }

    fn duration(&self) -> Result<Duration, String> {
        let time: humantime::Duration = self.parse("a time such as `90s` or `10m`")?;
        Ok(time.into())
    }

    fn address(&self) -> Result<String, String> {
        let url = self.text.to_string_lossy();
        phid_proto::parse_address(&url).map_err(|error| error.to_string())?;
        Ok(url.into_owned())
    }

    fn path(&self) -> Result<PathBuf, String> {
        let path = Path::new(self.text);
        let path = match path.strip_prefix("~") {
            Ok(rest) => env::home_dir().ok_or("there is no home folder")?.join(rest),
            Err(_) => self.base.join(path),
        };
        path::absolute(path).map_err(|error| error.to_string())
    }

    /// A bare name is left for `PATH` to resolve.
    fn program(&self) -> Result<PathBuf, String> {
        match Path::new(self.text).components().count() {
            1 => Ok(self.text.into()),
            _ => self.path(),
        }
    }
}

/// Writes a size so that it reads back the same.
fn exact_size(bytes: u64) -> OsString {
    let units = [(1 << 30, "GiB"), (1 << 20, "MiB"), (1_000_000, "MB")];
    let unit = units.into_iter().find(|&(n, _)| bytes.is_multiple_of(n));
    let (size, name) = unit.unwrap_or((1, ""));
    format!("{}{name}", bytes / size).into()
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
