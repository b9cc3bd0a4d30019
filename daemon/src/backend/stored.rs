//! What a compiler made of a shard, and its form in the cache.

use std::time::Duration;

use bytes::{Buf, BufMut, Bytes};

use super::Refusal;

/// Part of every key. Change it with the form below, or with how a shard is compiled.
pub const FORMAT: &str = "phid shard object 1";

const OBJECT: u8 = 0;
const COMPLAINT: u8 = 1;

/// The same shard, compiler and flags always get the same verdict, so either kind is stored.
pub type Verdict = Result<Compiled, Refusal>;

#[derive(Clone)]
pub struct Compiled {
    pub object: Bytes,
    pub time: Duration,
}

/// The verdict on a shard about which its compiler had something to say.
pub fn complaint(text: &[u8]) -> Verdict {
    Err(Refusal::new("backend-diagnostics", String::from_utf8_lossy(text)))
}

pub fn encode(verdict: &Verdict) -> Vec<u8> {
    match verdict {
        Ok(Compiled { object, time }) => {
            let mut bytes = Vec::with_capacity(1 + size_of::<u64>() + object.len());
            bytes.put_u8(OBJECT);
            bytes.put_u64_le(time.as_micros() as u64);
            bytes.put_slice(object);
            bytes
        }
        Err(refusal) => [&[COMPLAINT], refusal.detail.as_bytes()].concat(),
    }
}

pub fn decode(mut bytes: Bytes) -> Option<Verdict> {
    match bytes.try_get_u8().ok()? {
        OBJECT => {
            let time = Duration::from_micros(bytes.try_get_u64_le().ok()?);
            Some(Ok(Compiled { object: bytes, time }))
        }
        COMPLAINT => Some(complaint(&bytes)),
        _ => None,
    }
}
