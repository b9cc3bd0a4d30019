//! Tokens, which are never printed. No error here repeats one.

use std::ffi::OsString;
use std::fmt::{self, Debug};
use std::path::PathBuf;
use std::{fs, io};

use tonic::metadata::AsciiMetadataValue;

use super::value::Value;

pub(super) const HIDDEN: &str = "(hidden)";

/// Text that is never printed.
#[derive(Clone)]
pub struct Secret(pub String);

/// Where a token is. A file is read only when the token is needed.
#[derive(Clone, Debug)]
pub enum Token {
    Text(Secret),
    /// With a token on each line.
    File(PathBuf),
}

impl Secret {
    fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        (text.is_ascii() && text.parse::<AsciiMetadataValue>().is_ok()).then(|| Self(text.into()))
    }

    /// As the value of an `authorization` header.
    pub fn bearer(&self) -> String {
        format!("Bearer {}", self.0)
    }
}

impl Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(HIDDEN)
    }
}

impl Token {
    /// Returns at least one.
    pub fn read(&self) -> io::Result<Vec<Secret>> {
        let path = match self {
            Self::Text(secret) => return Ok(vec![secret.clone()]),
            Self::File(path) => path,
        };
        let unusable = |cause: &dyn fmt::Display| {
            io::Error::other(format!("cannot read a token from {}: {cause}", path.display()))
        };
        let text = fs::read_to_string(path).map_err(|error| unusable(&error))?;
        let lines =
            text.lines().filter(|line| !line.trim().is_empty() && !line.trim().starts_with('#'));
        match lines.map(Secret::parse).collect::<Option<Vec<_>>>() {
            Some(tokens) if tokens.is_empty() => Err(unusable(&"it is empty")),
            Some(tokens) => Ok(tokens),
            None => Err(unusable(&"it is not plain text")),
        }
    }

    /// What `phid config` shows for the setting that holds the text.
    pub(super) fn shown_text(&self) -> Option<OsString> {
        matches!(self, Self::Text(_)).then(|| HIDDEN.into())
    }

    pub(super) fn shown_file(&self) -> Option<OsString> {
        if let Self::File(path) = self { Some(path.into()) } else { None }
    }
}

impl Value<'_> {
    pub(super) fn secret(&self) -> Result<Secret, String> {
        let secret = self.text.to_str().and_then(Secret::parse);
        secret.ok_or_else(|| "expected one line of text".into())
    }

    pub(super) fn token(&self) -> Result<Option<Token>, String> {
        self.secret().map(|secret| Some(Token::Text(secret)))
    }

    pub(super) fn token_file(&self) -> Result<Option<Token>, String> {
        self.path().map(|path| Some(Token::File(path)))
    }
}
