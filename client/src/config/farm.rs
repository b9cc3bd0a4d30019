//! The settings of a build farm. They travel with each request, so a change needs no restart.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use phid_proto::bytes_of;
use phid_proto::v1::FarmSettings;
use tonic::metadata::{AsciiMetadataKey, AsciiMetadataValue};

use super::secret::{HIDDEN, Secret};
use super::value::{Value, exact_time};
use super::{Config, Setting};

/// `docs/farms.md` describes each setting.
#[derive(Clone, Debug)]
pub struct FarmConfig {
    pub url: Option<String>,
    pub instance: String,
    pub read_only: bool,
    pub jobs: u32,
    pub platform: BTreeMap<String, String>,
    pub token: Option<Secret>,
    pub headers: BTreeMap<String, Secret>,
    pub ca: Option<PathBuf>,
    pub cert: Option<PathBuf>,
    pub key: Option<PathBuf>,
    pub wait: Duration,
}

pub(super) const SETTINGS: &[Setting] = &[
    Setting {
        name: "farm",
        set: |config, value| value.address().map(|url| config.farm.url = Some(url)),
        get: |config| config.farm.url.clone().map(Into::into),
    },
    Setting {
        name: "farm_instance",
        set: |config, value| value.parse("a name").map(|name| config.farm.instance = name),
        get: |config| Some(config.farm.instance.clone().into()),
    },
    Setting {
        name: "farm_read_only",
        set: |config, value| value.switch().map(|on| config.farm.read_only = on),
        get: |config| Some(config.farm.read_only.to_string().into()),
    },
    Setting {
        name: "farm_jobs",
        set: |config, value| value.parse("a number").map(|jobs| config.farm.jobs = jobs),
        get: |config| Some(config.farm.jobs.to_string().into()),
    },
    Setting {
        name: "farm_platform",
        set: |config, value| value.pairs().map(|pairs| config.farm.platform = pairs),
        get: |config| list(config.farm.platform.iter().map(|(name, value)| (name, &**value))),
    },
    Setting {
        name: "farm_token",
        set: |config, value| value.secret().map(|token| config.farm.token = Some(token)),
        get: |config| config.farm.token.as_ref().map(|_| HIDDEN.into()),
    },
    Setting {
        name: "farm_headers",
        set: |config, value| value.headers().map(|headers| config.farm.headers = headers),
        get: |config| list(config.farm.headers.keys().map(|name| (name, HIDDEN))),
    },
    Setting {
        name: "farm_ca",
        set: |config, value| value.path().map(|path| config.farm.ca = Some(path)),
        get: |config| config.farm.ca.clone().map(Into::into),
    },
    Setting {
        name: "farm_cert",
        set: |config, value| value.path().map(|path| config.farm.cert = Some(path)),
        get: |config| config.farm.cert.clone().map(Into::into),
    },
    Setting {
        name: "farm_key",
        set: |config, value| value.path().map(|path| config.farm.key = Some(path)),
        get: |config| config.farm.key.clone().map(Into::into),
    },
    Setting {
        name: "farm_wait",
        set: |config, value| value.duration().map(|time| config.farm.wait = time),
        get: |config| Some(exact_time(config.farm.wait)),
    },
];

impl Default for FarmConfig {
    fn default() -> Self {
        Self {
            url: None,
            instance: String::new(),
            read_only: false,
            jobs: 0,
            platform: BTreeMap::new(),
            token: None,
            headers: BTreeMap::new(),
            ca: None,
            cert: None,
            key: None,
            wait: Duration::from_millis(300),
        }
    }
}

impl Config {
    /// What a request carries, if there is a farm.
    pub fn farm_settings(&self) -> Option<FarmSettings> {
        let farm = &self.farm;
        let url = farm.url.clone()?;
        let path = |path: &Option<PathBuf>| path.as_ref().map(bytes_of).unwrap_or_default();
        let headers = farm.headers.iter().map(|(name, value)| (name.clone(), value.0.clone()));
        let bearer = farm.token.iter().map(|token| ("authorization".to_owned(), token.bearer()));
        Some(FarmSettings {
            url,
            instance: farm.instance.clone(),
            read_only: farm.read_only || self.read_only,
            jobs: farm.jobs,
            platform: farm.platform.clone(),
            headers: headers.chain(bearer).collect(),
            ca: path(&farm.ca),
            cert: path(&farm.cert),
            key: path(&farm.key),
            wait_milliseconds: farm.wait.as_millis().try_into().unwrap_or(u64::MAX),
        })
    }
}

/// Neither repeats the value in its error.
impl Value<'_> {
    fn pairs(&self) -> Result<BTreeMap<String, String>, String> {
        let pair = |pair: &str| {
            let (name, value) = pair.split_once('=')?;
            Some((name.trim().to_owned(), value.trim().to_owned()))
        };
        let items = self.text.to_str().map(|text| text.split(',').filter(|i| !i.trim().is_empty()));
        let pairs = items.and_then(|items| items.map(pair).collect());
        pairs.ok_or_else(|| "expected `NAME=VALUE` pairs, separated by commas".into())
    }

    fn headers(&self) -> Result<BTreeMap<String, Secret>, String> {
        let header = |(name, value): (String, String)| {
            let is_valid = name.parse::<AsciiMetadataKey>().is_ok()
                && value.parse::<AsciiMetadataValue>().is_ok();
            is_valid.then(|| (name.to_lowercase(), Secret(value)))
        };
        let headers: Option<_> = self.pairs()?.into_iter().map(header).collect();
        headers.ok_or_else(|| "one of these is not a valid HTTP header".into())
    }
}

fn list<'a>(pairs: impl Iterator<Item = (&'a String, &'a str)>) -> Option<OsString> {
    let pairs: Vec<_> = pairs.map(|(name, value)| format!("{name}={value}")).collect();
    (!pairs.is_empty()).then(|| pairs.join(",").into())
}
