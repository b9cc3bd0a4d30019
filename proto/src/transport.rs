//! From a `grpc://` or `grpcs://` address and credentials to an endpoint, for daemons and farms.

use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::{fs, io};

use tonic::transport::{Certificate, ClientTlsConfig, Endpoint, Identity};

/// The paths of PEM files.
#[derive(Clone, Copy, Default)]
pub struct Credentials<'a> {
    /// Trusted in place of the system's authorities.
    pub ca: Option<&'a Path>,
    pub cert: Option<&'a Path>,
    pub key: Option<&'a Path>,
    /// Whether calls will carry a token.
    pub has_secret: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum TransportError {
    /// It does not repeat the address, which may hold a password.
    #[error("expected `grpc://HOST:PORT` or `grpcs://HOST:PORT`")]
    Malformed,
    #[error("a token may leave this machine only over `grpcs://`")]
    SecretInClear,
    #[error("certificates need `grpcs://`")]
    NeedsTls,
    #[error("a client's certificate and its key must be given together")]
    HalfIdentity,
    #[error("cannot read {0}: {1}")]
    Read(PathBuf, io::Error),
    #[error("cannot use the certificates: {0}")]
    Tls(String),
}

/// Without TLS settings. An address with no scheme is taken for `grpc://`.
pub fn parse_address(url: &str) -> Result<Endpoint, TransportError> {
    let (scheme, authority) = match url.split_once("://").unwrap_or(("grpc", url)) {
        ("grpc", authority) => ("http", authority),
        ("grpcs", authority) => ("https", authority),
        _ => return Err(TransportError::Malformed),
    };
    let endpoint = Endpoint::from_shared(format!("{scheme}://{authority}")).ok();
    let is_plain = |endpoint: &Endpoint| {
        let has_port = endpoint.uri().port().is_some() || scheme == "https";
        has_port && endpoint.uri().path() == "/" && !authority.contains(['@', '?', '#'])
    };
    endpoint.filter(is_plain).ok_or(TransportError::Malformed)
}

impl Credentials<'_> {
    pub fn endpoint(&self, url: &str) -> Result<Endpoint, TransportError> {
        let endpoint = parse_address(url)?;
        if endpoint.uri().scheme_str() == Some("http") {
            let host = endpoint.uri().host().unwrap_or_default().trim_matches(['[', ']']);
            let is_local =
                host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
            return match self {
                Self { has_secret: true, .. } if !is_local => Err(TransportError::SecretInClear),
                Self { ca: None, cert: None, key: None, .. } => Ok(endpoint),
                _ => Err(TransportError::NeedsTls),
            };
        }
        let read = |path: &Path| fs::read(path).map_err(|e| TransportError::Read(path.into(), e));
        let tls = match self.ca {
            Some(ca) => ClientTlsConfig::new().ca_certificate(Certificate::from_pem(read(ca)?)),
            None => ClientTlsConfig::new().with_native_roots(),
        };
        let tls = match (self.cert, self.key) {
            (Some(cert), Some(key)) => tls.identity(Identity::from_pem(read(cert)?, read(key)?)),
            (None, None) => tls,
            _ => return Err(TransportError::HalfIdentity),
        };
        endpoint.tls_config(tls).map_err(|error| TransportError::Tls(root_cause(&error)))
    }
}

/// The innermost cause, which is the only part of a transport error that tells a user anything.
pub fn root_cause(mut error: &dyn std::error::Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_travels_in_the_clear_only_on_loopback() {
        let accepts =
            |url| Credentials { has_secret: true, ..Default::default() }.endpoint(url).is_ok();
        assert!(
            accepts("grpc://127.0.0.1:1") && accepts("grpc://[::1]:1") && accepts("localhost:1")
        );
        assert!(!accepts("grpc://farm.example:1") && !accepts("grpc://192.0.2.1:1"));
    }

    #[test]
    fn an_address_is_a_host_and_a_port() {
        assert!(parse_address("grpcs://farm.example").is_ok());
        for url in
            ["grpc://a", "https://a:1", "grpc://a:1/b", "grpcs://user:word@a:1", "a:1?k=v", ""]
        {
            assert!(parse_address(url).is_err(), "{url}");
        }
    }
}
