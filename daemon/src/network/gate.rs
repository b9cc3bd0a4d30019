//! TLS, and telling who a network caller is.

use std::io;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hyper::header::{AUTHORIZATION, HeaderMap};
use subtle::{Choice, ConstantTimeEq};
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::pem::{self, PemObject};
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::{RootCertStore, ServerConfig, crypto};
use tokio_rustls::server::TlsStream;
use tokio_util::either::Either;
use tonic::Status;

use super::Protocol;
use crate::state::Caller;

/// Nothing slows down a caller who guesses, so a token has to be too long to guess.
const MIN_TOKEN_BYTES: usize = 16;

/// It has no `Debug`, which would print the tokens.
#[derive(Clone, Default)]
pub struct Security {
    /// PEM files.
    pub cert: Option<PathBuf>,
    pub key: Option<PathBuf>,
    pub client_ca: Option<PathBuf>,
    pub tokens: Vec<String>,
    pub admin_tokens: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum SecurityError {
    #[error("refusing to listen on {0}: any address but loopback needs {1}")]
    Exposed(SocketAddr, &'static str),
    #[error("`listen_cert` and `listen_key` must be given together")]
    HalfIdentity,
    #[error("`listen_client_ca` needs `listen_cert` and `listen_key`")]
    NeedsTls,
    #[error("a token needs {MIN_TOKEN_BYTES} characters or more; `openssl rand -hex 32` makes one")]
    ShortToken,
    #[error("an admin's token must differ from the clients'")]
    SharedToken,
    #[error("cannot use {0}: {1}")]
    File(PathBuf, String),
}

pub struct Gate {
    tls: Option<Tls>,
    /// Whether callers need no credentials.
    is_open: bool,
    tokens: Tokens,
    admin_tokens: Tokens,
}

/// They differ only in the protocol that they announce.
struct Tls {
    grpc: TlsAcceptor,
    http: TlsAcceptor,
}

/// As digests, so that the time of a comparison does not even tell a token's length.
struct Tokens(Vec<blake3::Hash>);

type Stream = Either<TcpStream, TlsStream<TcpStream>>;

impl Gate {
    /// Fails unless `security` is enough for all the `addresses`.
    pub fn new(
        security: &Security,
        addresses: impl IntoIterator<Item = SocketAddr>,
    ) -> Result<Self, SecurityError> {
        let Security { cert, key, client_ca, tokens, admin_tokens } = security;
        if tokens.iter().any(|token| admin_tokens.contains(token)) {
            return Err(SecurityError::SharedToken);
        }
        let gate = Self {
            tls: match (cert, key, client_ca) {
                (Some(cert), Some(key), _) => Some(Tls::load(cert, key, client_ca.as_deref())?),
                (None, None, None) => None,
                (None, None, Some(_)) => return Err(SecurityError::NeedsTls),
                _ => return Err(SecurityError::HalfIdentity),
            },
            is_open: tokens.is_empty() && client_ca.is_none(),
            tokens: Tokens::new(tokens)?,
            admin_tokens: Tokens::new(admin_tokens)?,
        };
        let exposed = addresses.into_iter().find(|it| !it.ip().to_canonical().is_loopback());
        match exposed.zip(gate.lack()) {
            Some((address, lack)) => Err(SecurityError::Exposed(address, lack)),
            None => Ok(gate),
        }
    }

    fn lack(&self) -> Option<&'static str> {
        match (self.tls.is_none(), self.is_open) {
            (true, true) => Some("TLS and authentication; see docs/farms.md"),
            (true, false) => Some("TLS too; set `listen_cert` and `listen_key`"),
            (false, true) => Some("authentication too; set `listen_token` or `listen_client_ca`"),
            (false, false) => None,
        }
    }

    /// Does the handshake, if there is TLS. Tells whether the client has a valid certificate.
    pub async fn secure(&self, tcp: TcpStream, protocol: Protocol) -> io::Result<(Stream, bool)> {
        let acceptor = match (&self.tls, protocol) {
            (None, _) => return Ok((Either::Left(tcp), false)),
            (Some(tls), Protocol::Grpc) => &tls.grpc,
            (Some(tls), Protocol::Http) => &tls.http,
        };
        let stream = acceptor.accept(tcp).await?;
        let has_certificate = stream.get_ref().1.peer_certificates().is_some_and(|c| !c.is_empty());
        Ok((Either::Right(stream), has_certificate))
    }

    pub fn identify(&self, headers: &HeaderMap, has_certificate: bool) -> Result<Caller, Status> {
        let token = headers.get(AUTHORIZATION).and_then(|value| {
            let (scheme, token) = value.to_str().ok()?.split_once(' ')?;
            scheme.eq_ignore_ascii_case("bearer").then(|| blake3::hash(token.trim().as_bytes()))
        });
        match token {
            Some(token) if self.admin_tokens.contain(&token) => Ok(Caller::Admin),
            Some(token) if self.tokens.contain(&token) => Ok(Caller::Client),
            _ if has_certificate || self.is_open => Ok(Caller::Client),
            Some(_) => Err(Status::unauthenticated("the daemon does not know this token")),
            None => Err(Status::unauthenticated("the daemon needs a token or a certificate")),
        }
    }
}

impl Tokens {
    fn new(tokens: &[String]) -> Result<Self, SecurityError> {
        if tokens.iter().any(|token| token.len() < MIN_TOKEN_BYTES) {
            return Err(SecurityError::ShortToken);
        }
        Ok(Self(tokens.iter().map(|token| blake3::hash(token.as_bytes())).collect()))
    }

    fn contain(&self, token: &blake3::Hash) -> bool {
        let matches = self.0.iter().map(|known| known.as_bytes().ct_eq(token.as_bytes()));
        matches.fold(Choice::from(0), |any, one| any | one).into()
    }
}

impl Tls {
    fn load(cert: &Path, key: &Path, client_ca: Option<&Path>) -> Result<Self, SecurityError> {
        #[expect(deprecated, reason = "it lacks post-quantum ciphers, but tonic links it already")]
        let provider = Arc::new(crypto::ring::default_provider());
        let verifier = match client_ca {
            Some(ca) => {
                let mut roots = RootCertStore::empty();
                roots.add_parsable_certificates(certificates(ca)?);
                // Probes have no certificate, so it is each call that `identify` refuses.
                WebPkiClientVerifier::builder_with_provider(roots.into(), Arc::clone(&provider))
                    .allow_unauthenticated()
                    .build()
                    .map_err(|error| unusable(ca, error))?
            }
            None => WebPkiClientVerifier::no_client_auth(),
        };
        let secret = PrivateKeyDer::from_pem_file(key).map_err(|e| unreadable(key, e, "key"))?;
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .expect("ring has cipher suites for these versions")
            .with_client_cert_verifier(verifier)
            .with_single_cert(certificates(cert)?, secret)
            .map_err(|error| unusable(key, error))?;
        let announcing = |protocol: &str| {
            let mut config = config.clone();
            config.alpn_protocols = vec![protocol.into()];
            TlsAcceptor::from(Arc::new(config))
        };
        Ok(Self { grpc: announcing("h2"), http: announcing("http/1.1") })
    }
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, SecurityError> {
    CertificateDer::pem_file_iter(path)
        .and_then(Iterator::collect::<Result<Vec<_>, _>>)
        .and_then(|all| if all.is_empty() { Err(pem::Error::NoItemsFound) } else { Ok(all) })
        .map_err(|error| unreadable(path, error, "certificate"))
}

/// The parser's own messages quote the file, which may be a key.
fn unreadable(path: &Path, error: pem::Error, wanted: &str) -> SecurityError {
    match error {
        pem::Error::Io(error) => unusable(path, error),
        _ => unusable(path, format!("it is not a {wanted} in PEM")),
    }
}

fn unusable(path: &Path, cause: impl ToString) -> SecurityError {
    SecurityError::File(path.into(), cause.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn without_security_only_loopback_addresses_are_accepted() {
        let accepts = |address: &str| Gate::new(&Security::default(), address.parse()).is_ok();
        assert!(accepts("127.0.0.1:0") && accepts("[::1]:7443") && accepts("[::ffff:127.0.0.1]:1"));
        assert!(!accepts("0.0.0.0:0") && !accepts("[::]:0") && !accepts("192.0.2.1:7443"));
    }

    #[test]
    fn only_a_whole_bearer_token_counts() {
        let (token, admin) = ("0123456789abcdef", "fedcba9876543210");
        let (tokens, admin_tokens) = (vec![token.into()], vec![admin.into()]);
        let gate = Gate::new(&Security { tokens, admin_tokens, ..Default::default() }, []).unwrap();
        let identify = |value: String| {
            let headers = HeaderMap::from_iter([(AUTHORIZATION, value.parse().unwrap())]);
            gate.identify(&headers, false).ok()
        };
        assert_eq!(identify(format!("Bearer {token}")), Some(Caller::Client));
        assert_eq!(identify(format!("bearer {admin}")), Some(Caller::Admin));
        let prefix = format!("Bearer {}", &token[..15]);
        for wrong in [token.into(), format!("Basic {token}"), prefix, "Bearer ".into()] {
            assert_eq!(identify(wrong), None);
        }
    }
}
