//! Reading and writing the values of settings.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{self, Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use bytesize::ByteSize;

/// A setting as the user wrote it.
pub struct Value<'a> {
    pub text: &'a OsStr,
    /// What a relative path is relative to.
    pub base: &'a Path,
}

impl Value<'_> {
    pub fn parse<T: FromStr>(&self, expected: &str) -> Result<T, String> {
        let value = self.text.to_str().and_then(|text| text.parse().ok());
        value.ok_or_else(|| format!("expected {expected}, not `{}`", self.text.display()))
    }

    pub fn switch(&self) -> Result<bool, String> {
        match self.text.to_str() {
            Some("1") => Ok(true),
            Some("0") => Ok(false),
            _ => self.parse("`true`, `false`, `1` or `0`"),
        }
    }

    pub fn size(&self) -> Result<u64, String> {
        let size: ByteSize = self.parse("a size such as `500MB` or `2GiB`")?;
        Ok(size.as_u64())
    }

    pub fn duration(&self) -> Result<Duration, String> {
        let time: humantime::Duration = self.parse("a time such as `90s` or `10m`")?;
        Ok(time.into())
    }

    pub fn address(&self) -> Result<String, String> {
        let url = self.text.to_string_lossy();
        phid_proto::parse_address(&url).map_err(|error| error.to_string())?;
        Ok(url.into_owned())
    }

    pub fn path(&self) -> Result<PathBuf, String> {
        // A key that is pasted in place of its path would be printed and logged.
        let bytes = self.text.as_encoded_bytes().trim_ascii_start();
        if bytes.contains(&b'\n') || bytes.starts_with(b"-----") {
            return Err("expected the path of a file, not its contents".into());
        }
        let path = Path::new(self.text);
        let path = match path.strip_prefix("~") {
            Ok(rest) => env::home_dir().ok_or("there is no home folder")?.join(rest),
            Err(_) => self.base.join(path),
        };
        path::absolute(path).map_err(|error| error.to_string())
    }

    /// A bare name is left for `PATH` to resolve.
    pub fn program(&self) -> Result<PathBuf, String> {
        match Path::new(self.text).components().count() {
            1 => Ok(self.text.into()),
            _ => self.path(),
        }
    }
}

/// Writes a size so that it reads back the same.
pub fn exact_size(bytes: u64) -> OsString {
    let units = [(1 << 30, "GiB"), (1 << 20, "MiB"), (1_000_000, "MB")];
    let unit = units.into_iter().find(|&(n, _)| bytes.is_multiple_of(n));
    let (size, name) = unit.unwrap_or((1, ""));
    format!("{}{name}", bytes / size).into()
}

pub fn exact_time(time: Duration) -> OsString {
    humantime::Duration::from(time).to_string().into()
}
