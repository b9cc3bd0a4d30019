//! The stored form of a function's result. Its key holds the engine's identity, so only the code
//! that wrote a value ever reads it, and the form can change freely.
//!
//! A function that stays as it is takes one byte of flags. A changed one goes on with its rewrites
//! by pass, its moved labels, and its body.
//!
//! An explained result is that without the body, and then the remarks and the two outlines.

use bytes::{Buf, BufMut, Bytes};
use phid_passes::{BlockOutline, Outcome, Outlined, PASSES, Remark, Role};

use super::Explained;

const OPTNONE: u8 = 1;
const CHANGED: u8 = 2;
const CALLS_DEBUG_VALUE: u8 = 4;

#[derive(Default)]
pub(super) struct Stored {
    pub is_optnone: bool,
    pub calls_debug_value: bool,
    pub rewrites: [u32; PASSES.len()],
    pub moved_labels: Vec<(u32, u32)>,
    pub body: Option<Bytes>,
}

pub(super) fn encode(outcome: &Outcome) -> Vec<u8> {
    let optnone = if outcome.is_optnone { OPTNONE } else { 0 };
    let Some(printed) = &outcome.printed else {
        return vec![optnone];
    };
    let numbers = PASSES.len() + 1 + 2 * printed.moved_labels.len();
    let mut bytes = Vec::with_capacity(1 + 4 * numbers + printed.body.len());
    bytes.put_u8(optnone | CHANGED | if printed.calls_debug_value { CALLS_DEBUG_VALUE } else { 0 });
    outcome.rewrites.iter().for_each(|&count| bytes.put_u32_le(count));
    bytes.put_u32_le(printed.moved_labels.len() as u32);
    printed
        .moved_labels
        .iter()
        .flat_map(|&(old, new)| [old, new])
        .for_each(|number| bytes.put_u32_le(number));
    bytes.extend_from_slice(&printed.body);
    bytes
}

pub(super) fn decode(mut bytes: Bytes) -> Stored {
    let flags = bytes.get_u8();
    let mut stored = Stored {
        is_optnone: flags & OPTNONE != 0,
        calls_debug_value: flags & CALLS_DEBUG_VALUE != 0,
        ..Stored::default()
    };
    if flags & CHANGED != 0 {
        stored.rewrites = stored.rewrites.map(|_| bytes.get_u32_le());
        stored.moved_labels =
            (0..bytes.get_u32_le()).map(|_| (bytes.get_u32_le(), bytes.get_u32_le())).collect();
        stored.body = Some(bytes);
    }
    stored
}

pub(super) fn encode_explained(Outlined { mut outcome, before, after }: Outlined) -> Vec<u8> {
    if let Some(printed) = &mut outcome.printed {
        printed.body.clear();
    }
    let mut bytes = Vec::new();
    put_text(&mut bytes, &encode(&outcome));
    put_list(&mut bytes, &outcome.remarks, |bytes, remark| {
        bytes.extend([remark.pass as u8, remark.fired.into()]);
        for text in [&remark.message, &remark.block, &remark.subject, &remark.related] {
            put_text(bytes, text);
        }
    });
    for outline in [before, after] {
        put_list(&mut bytes, &outline, |bytes, block| {
            put_text(bytes, &block.name);
            put_list(bytes, block.idom.as_slice(), |bytes, &idom| bytes.put_u32_le(idom));
            put_list(bytes, &block.successors, |bytes, &(target, is_back)| {
                bytes.put_u32_le(target);
                bytes.put_u8(is_back.into());
            });
            put_list(bytes, &block.instructions, |bytes, (role, text)| {
                bytes.put_u8(*role as u8);
                put_text(bytes, text);
            });
        });
    }
    bytes
}

/// Passes each canonical text through `fill`. The function's name is not stored.
pub(super) fn decode_explained(
    mut bytes: Bytes,
    fill: &dyn Fn(&[u8]) -> Vec<u8>,
) -> (Stored, Explained) {
    let stored = decode(get_text(&mut bytes));
    let text = |bytes: &mut Bytes| fill(&get_text(bytes));
    let remarks = get_list(&mut bytes, |bytes| Remark {
        pass: bytes.get_u8().into(),
        fired: bytes.get_u8() != 0,
        message: text(bytes),
        block: text(bytes),
        subject: text(bytes),
        related: text(bytes),
    });
    let [before, after] = [(); 2].map(|()| {
        get_list(&mut bytes, |bytes| BlockOutline {
            name: text(bytes),
            idom: get_list(bytes, Bytes::get_u32_le).pop(),
            successors: get_list(bytes, |bytes| (bytes.get_u32_le(), bytes.get_u8() != 0)),
            instructions: get_list(bytes, |bytes| {
                (Role::ALL[usize::from(bytes.get_u8())], text(bytes))
            }),
        })
    });
    let is_optnone = stored.is_optnone;
    (stored, Explained { is_optnone, remarks, before, after, ..Explained::default() })
}

fn put_text(bytes: &mut Vec<u8>, text: &[u8]) {
    bytes.put_u32_le(text.len() as u32);
    bytes.extend_from_slice(text);
}

fn get_text(bytes: &mut Bytes) -> Bytes {
    let len = bytes.get_u32_le();
    bytes.split_to(len as usize)
}

fn put_list<T>(bytes: &mut Vec<u8>, items: &[T], put: impl Fn(&mut Vec<u8>, &T)) {
    bytes.put_u32_le(items.len() as u32);
    items.iter().for_each(|item| put(bytes, item));
}

fn get_list<T>(bytes: &mut Bytes, get: impl Fn(&mut Bytes) -> T) -> Vec<T> {
    (0..bytes.get_u32_le()).map(|_| get(bytes)).collect()
}
