//! The settings of a shared daemon and of its clients. `docs/farms.md` describes each.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use super::Setting;
use super::secret::Token;
use super::value::exact_time;

/// How a client uses [`Config::server`](super::Config::server).
#[derive(Clone, Debug, Default)]
pub struct RemoteConfig {
    pub token: Option<Token>,
    pub ca: Option<PathBuf>,
    pub cert: Option<PathBuf>,
    pub key: Option<PathBuf>,
    /// For a call with all its retries. Zero means no limit.
    pub timeout: Duration,
}

/// For the TCP ports of `phid serve`.
#[derive(Clone, Debug)]
pub struct ListenConfig {
    pub token: Option<Token>,
    pub admin_token: Option<Token>,
    pub cert: Option<PathBuf>,
    pub key: Option<PathBuf>,
    pub client_ca: Option<PathBuf>,
    pub max_connections: NonZeroUsize,
    pub max_requests: NonZeroUsize,
    pub request_timeout: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogFormat {
    Text,
    Json,
}

pub(super) const SETTINGS: &[Setting] = &[
    Setting {
        name: "server_token",
        set: |config, value| value.token().map(|token| config.remote.token = token),
        get: |config| config.remote.token.as_ref()?.shown_text(),
    },
    Setting {
        name: "server_token_file",
        set: |config, value| value.token_file().map(|token| config.remote.token = token),
        get: |config| config.remote.token.as_ref()?.shown_file(),
    },
    Setting {
        name: "server_ca",
        set: |config, value| value.path().map(|path| config.remote.ca = Some(path)),
        get: |config| config.remote.ca.clone().map(Into::into),
    },
    Setting {
        name: "server_cert",
        set: |config, value| value.path().map(|path| config.remote.cert = Some(path)),
        get: |config| config.remote.cert.clone().map(Into::into),
    },
    Setting {
        name: "server_key",
        set: |config, value| value.path().map(|path| config.remote.key = Some(path)),
        get: |config| config.remote.key.clone().map(Into::into),
    },
    Setting {
        name: "server_timeout",
        set: |config, value| value.duration().map(|time| config.remote.timeout = time),
        get: |config| Some(exact_time(config.remote.timeout)),
    },
    Setting {
        name: "listen_token",
        set: |config, value| value.token().map(|token| config.listen.token = token),
        get: |config| config.listen.token.as_ref()?.shown_text(),
    },
    Setting {
        name: "listen_token_file",
        set: |config, value| value.token_file().map(|token| config.listen.token = token),
        get: |config| config.listen.token.as_ref()?.shown_file(),
    },
    Setting {
        name: "listen_admin_token",
        set: |config, value| value.token().map(|token| config.listen.admin_token = token),
        get: |config| config.listen.admin_token.as_ref()?.shown_text(),
    },
    Setting {
        name: "listen_admin_token_file",
        set: |config, value| value.token_file().map(|token| config.listen.admin_token = token),
        get: |config| config.listen.admin_token.as_ref()?.shown_file(),
    },
    Setting {
        name: "listen_cert",
        set: |config, value| value.path().map(|path| config.listen.cert = Some(path)),
        get: |config| config.listen.cert.clone().map(Into::into),
    },
    Setting {
        name: "listen_key",
        set: |config, value| value.path().map(|path| config.listen.key = Some(path)),
        get: |config| config.listen.key.clone().map(Into::into),
    },
    Setting {
        name: "listen_client_ca",
        set: |config, value| value.path().map(|path| config.listen.client_ca = Some(path)),
        get: |config| config.listen.client_ca.clone().map(Into::into),
    },
    Setting {
        name: "max_connections",
        set: |config, value| {
            value.parse("a number above 0").map(|n| config.listen.max_connections = n)
        },
        get: |config| Some(config.listen.max_connections.to_string().into()),
    },
    Setting {
        name: "max_requests",
        set: |config, value| {
            value.parse("a number above 0").map(|n| config.listen.max_requests = n)
        },
        get: |config| Some(config.listen.max_requests.to_string().into()),
    },
    Setting {
        name: "request_timeout",
        set: |config, value| value.duration().map(|time| config.listen.request_timeout = time),
        get: |config| Some(exact_time(config.listen.request_timeout)),
    },
];

impl Default for ListenConfig {
    fn default() -> Self {
        Self {
            token: None,
            admin_token: None,
            cert: None,
            key: None,
            client_ca: None,
            max_connections: const { NonZeroUsize::new(4096).unwrap() },
            max_requests: const { NonZeroUsize::new(256).unwrap() },
            request_timeout: Duration::from_mins(5),
        }
    }
}

impl LogFormat {
    pub fn name(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Json => "json",
        }
    }
}

impl FromStr for LogFormat {
    type Err = ();

    fn from_str(name: &str) -> Result<Self, ()> {
        [Self::Text, Self::Json].into_iter().find(|format| format.name() == name).ok_or(())
    }
}
