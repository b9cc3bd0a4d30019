//! Shares whole compiles through a farm. Another machine's result is held to the same evidence as
//! one of our own.

use std::collections::HashSet;
use std::sync::Arc;

use bytes::Bytes;
use phid_cache::{Key, Layer};
use prost::Message;

use super::manifest::Variant;
use super::store::KeyBuilder;
use super::unit::Unit;
use crate::farm::{Farm, Publication, Topic};

/// The variant is also the entry's label, so that only an object that will do is fetched.
#[derive(Clone, PartialEq, Message)]
pub struct Shared {
    #[prost(message, required, tag = 1)]
    pub variant: Variant,
    #[prost(bytes = "bytes", tag = 2)]
    pub object: Bytes,
}

pub async fn fetch(unit: &Arc<Unit>, farm: &Arc<Farm>) -> Option<Shared> {
    let (topic, unit) = (Topic::exact(unit.command.key()), Arc::clone(unit));
    let fetch = farm.fetch_by_label(topic, Layer::Compiles, move |labels: &[Bytes]| {
        let now = unit.circumstances();
        let will_do = |label: &&Bytes| {
            Variant::decode((*label).clone()).is_ok_and(|it| it.obstacles(&now).next().is_none())
        };
        labels.iter().find(will_do).map(key_of).into_iter().collect()
    });
    let entries = fetch.give_time().await.then_some(fetch.entries())?.await;
    Shared::decode(entries.values().next()?.clone()).ok()
}

pub fn publish(unit: &Unit, farm: &Arc<Farm>, mut variant: Variant, object: Bytes) {
    // Machines that were made from one image can have equal stamps on different files.
    variant.evidence.files.iter_mut().for_each(|file| file.stamp = None);
    variant.evidence.folders.iter_mut().for_each(|folder| folder.stamp = None);
    let label = Bytes::from(variant.encode_to_vec());
    let key = key_of(&label);
    farm.publish(Publication {
        topic: Topic::exact(unit.command.key()),
        entries: vec![(key, Shared { variant, object }.encode_to_vec().into())],
        computed: HashSet::from([key]),
        label,
    });
}

fn key_of(label: &Bytes) -> Key {
    KeyBuilder::new("shared compile").field(label).finish()
}
