//! A throw-away certificate authority.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tempfile::TempDir;

/// `ca.pem`, and a `.pem` and a `.key` each for a loopback `server` and a `client`.
pub struct Certificates(TempDir);

impl Certificates {
    pub fn new() -> Result<Self> {
        let certificates = Self(tempfile::tempdir()?);
        let named = |name: &str, hosts: &[&str]| {
            let mut params =
                CertificateParams::new(hosts.iter().map(|&h| h.into()).collect::<Vec<_>>())?;
            params.distinguished_name.push(DnType::CommonName, name);
            anyhow::Ok(params)
        };
        let mut authority = named("authority", &[])?;
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;
        fs::write(certificates.path("ca.pem"), authority.pem())?;
        for (name, hosts) in [("server", &["localhost", "127.0.0.1"][..]), ("client", &["client"])]
        {
            let key = KeyPair::generate()?;
            let certificate = named(name, hosts)?.signed_by(&key, &authority)?;
            fs::write(certificates.path(&format!("{name}.pem")), certificate.pem())?;
            fs::write(certificates.path(&format!("{name}.key")), key.serialize_pem())?;
        }
        Ok(certificates)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }
}
