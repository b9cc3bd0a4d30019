//! A value as it is stored: an encoding byte, the payload, and a CRC-32.
//!
//! The checksum covers the entry's name too, so a record under the wrong key is also damaged.

use crate::key::Id;

const PLAIN: u8 = 0;
const LZ4: u8 = 1;

/// Shorter values seldom shrink.
const COMPRESS_FROM: usize = 128;

pub fn encode(id: Id, value: &[u8]) -> Vec<u8> {
    let compressed = (value.len() >= COMPRESS_FROM)
        .then(|| lz4_flex::block::compress_prepend_size(value))
        .filter(|compressed| compressed.len() < value.len());
    let (encoding, payload) = compressed.as_deref().map_or((PLAIN, value), |c| (LZ4, c));
    let mut record = Vec::with_capacity(payload.len() + 5);
    record.push(encoding);
    record.extend_from_slice(payload);
    record.extend(checksum(id, &record));
    record
}

pub fn decode(id: Id, record: &[u8]) -> Option<Vec<u8>> {
    let (body, sum) = record.split_last_chunk()?;
    if *sum != checksum(id, body) {
        return None;
    }
    match body.split_first()? {
        (&PLAIN, payload) => Some(payload.to_vec()),
        (&LZ4, payload) => lz4_flex::block::decompress_size_prepended(payload).ok(),
        _ => None,
    }
}

fn checksum(id: Id, body: &[u8]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&id.0);
    hasher.update(body);
    hasher.finalize().to_le_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_flip_cut_or_other_key_is_noticed() {
        let id = Id([1; 33]);
        for value in [vec![], b"short".to_vec(), b"long ".repeat(100)] {
            let record = encode(id, &value);
            assert_eq!(decode(id, &record), Some(value));
            assert_eq!(decode(Id([2; 33]), &record), None);
            for at in 0..record.len() {
                let mut flipped = record.clone();
                flipped[at] ^= 0x10;
                assert_eq!(decode(id, &flipped), None);
                assert_eq!(decode(id, &record[..at]), None);
            }
        }
    }
}
