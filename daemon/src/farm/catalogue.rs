//! Finds a module's entries on the farm with a fixed number of calls.
//!
//! The action cache has no batch calls, so entries get no actions of their own. They travel in
//! *packs*, and one action for each module names a *catalogue* of recent packs and their keys.
//! A catalogue is only a hint: each pack repeats its keys, so a wrong one costs just a miss.

use bazel_remote_apis::build::bazel::remote::execution::v2::action_cache_client::ActionCacheClient;
use bazel_remote_apis::build::bazel::remote::execution::v2::{
    Action, ActionResult, Command, Digest, Directory, GetActionResultRequest, OutputFile,
    UpdateActionResultRequest,
};
use bytes::Bytes;
use futures_util::future::try_join_all;
use phid_cache::Key;
use phid_ir::Module;
use prost::Message;
use tonic::Code;

use super::Result;
use super::blobs::Blob;
use super::connection::{Connection, DEADLINE, LOOK_UP};

/// Change it with the form of a pack or a catalogue.
const FORMAT: &str = "phid farm catalogue 1";
const OUTPUT: &str = "catalogue";

/// The names under which a module's catalogue is filed. They must outlast edits and be the same
/// in every checkout, so they come from the file's name and two of its functions.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Topic([[u8; 32]; 2]);

#[derive(Clone, PartialEq, Message)]
pub struct Catalogue {
    /// The most recently useful come first.
    #[prost(message, repeated, tag = 1)]
    pub listings: Vec<Listing>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Listing {
    #[prost(message, required, tag = 1)]
    pub pack: Digest,
    /// The [`tag`] of each key in the pack.
    #[prost(fixed64, repeated, tag = 2)]
    pub tags: Vec<u64>,
    /// Helps a reader who cannot know the keys to choose.
    #[prost(bytes = "bytes", tag = 3)]
    pub label: Bytes,
}

/// Stored with LZ4.
#[derive(Clone, PartialEq, Message)]
struct Pack {
    #[prost(bytes = "bytes", repeated, tag = 1)]
    keys: Vec<Bytes>,
    #[prost(bytes = "bytes", repeated, tag = 2)]
    values: Vec<Bytes>,
    /// Makes each upload a new blob, since a server keeps the copy that it has, damaged or not.
    #[prost(bytes = "vec", tag = 3)]
    nonce: Vec<u8>,
}

pub fn tag(key: &Key) -> u64 {
    u64::from_le_bytes(key.0[..8].try_into().expect("that is its length"))
}

pub fn pack(entries: &[(Key, Bytes)], label: Bytes) -> (Listing, Blob) {
    let pack = Pack {
        keys: entries.iter().map(|(key, _)| key.0.to_vec().into()).collect(),
        values: entries.iter().map(|(_, value)| value.clone()).collect(),
        nonce: uuid::Uuid::new_v4().into(),
    };
    let blob = Blob::new(lz4_flex::block::compress_prepend_size(&pack.encode_to_vec()));
    let tags = entries.iter().map(|(key, _)| tag(key)).collect();
    (Listing { pack: blob.digest.clone(), tags, label }, blob)
}

pub fn unpack(blob: &[u8]) -> impl Iterator<Item = (Key, Bytes)> + use<> {
    let bytes = lz4_flex::block::decompress_size_prepended(blob).unwrap_or_default();
    let Pack { keys, values, .. } = Pack::decode(Bytes::from(bytes)).unwrap_or_default();
    keys.into_iter()
        .zip(values)
        .filter_map(|(key, value)| Some((Key(key[..].try_into().ok()?), value)))
}

impl Topic {
    /// `context` stands for whatever else all the entries depend on. The functions are those whose
    /// names hash lowest, and an edit hardly ever displaces both.
    pub fn new(module: &Module, context: &[u8; 32]) -> Self {
        let mut hasher = blake3::Hasher::new_derive_key(FORMAT);
        hasher.update(context).update(module.source_name()).update(b"\0");
        let name_after = |function: &[u8]| *hasher.clone().update(function).finalize().as_bytes();
        let functions = (0..module.function_count()).map(|at| module.function_name_bytes(at));
        let mut names: Vec<_> = functions.map(|function| name_after(&function)).collect();
        names.sort_unstable();
        names.resize(2, name_after(b""));
        Self([names[0], names[1]])
    }

    /// For entries that no edit leaves useful.
    pub fn exact(key: Key) -> Self {
        Self([blake3::derive_key(FORMAT, &key.0); 2])
    }

    /// An action for each name, which is never run, and the blobs that the actions refer to.
    fn actions(&self) -> (Vec<Blob>, [Blob; 2]) {
        let command = Blob::of(&Command {
            arguments: vec![FORMAT.to_owned()],
            output_paths: vec![OUTPUT.to_owned()],
            ..Command::default()
        });
        let inputs = Blob::of(&Directory::default());
        let action = |name: [u8; 32]| {
            Blob::of(&Action {
                command_digest: Some(command.digest.clone()),
                input_root_digest: Some(inputs.digest.clone()),
                salt: name.into(),
                ..Action::default()
            })
        };
        let names = self.0.chunk_by(|a, b| a == b).map(|same| same[0]);
        (names.map(action).collect(), [command, inputs])
    }
}

impl Connection {
    /// What is filed under either of the topic's names, without repeats.
    pub async fn catalogue(&self, topic: &Topic) -> Result<Catalogue> {
        let link = &*self.link().await?;
        let look_up = async |action: Blob| {
            let request = GetActionResultRequest {
                instance_name: link.instance.clone(),
                action_digest: Some(action.digest),
                ..Default::default()
            };
            let mut cache = ActionCacheClient::new(link.channel.clone());
            let answer = cache.get_action_result(link.request(request));
            match self.call(LOOK_UP, DEADLINE, answer).await {
                Err(error) if error.is(Code::NotFound) => Ok(None),
                answer => Ok(answer?.output_files.pop().and_then(|output| output.digest)),
            }
        };
        let found = try_join_all(topic.actions().0.into_iter().map(look_up)).await?;
        let mut digests: Vec<Digest> = found.into_iter().flatten().collect();
        digests.dedup();
        let blobs = self.read(digests.clone()).await?;
        let catalogues = digests.iter().filter_map(|d| Catalogue::decode(&**blobs.get(d)?).ok());
        let mut listings: Vec<_> = catalogues.flat_map(|catalogue| catalogue.listings).collect();
        let mut seen = std::collections::HashSet::new();
        listings.retain(|listing| seen.insert(listing.pack.clone()));
        Ok(Catalogue { listings })
    }

    /// Uploads `packs`, and then files the catalogue that lists them.
    pub async fn file(&self, topic: &Topic, catalogue: &Catalogue, packs: Vec<Blob>) -> Result<()> {
        let link = &*self.link().await?;
        let ((actions, referents), catalogue) = (topic.actions(), Blob::of(catalogue));
        let output = OutputFile {
            path: OUTPUT.to_owned(),
            digest: Some(catalogue.digest.clone()),
            ..OutputFile::default()
        };
        let small = actions.iter().cloned().chain(referents).chain([catalogue]);
        self.write(small.filter(|blob| !blob.data.is_empty()).chain(packs).collect()).await?;
        let update = async |action: Blob| {
            let result = ActionResult { output_files: vec![output.clone()], ..Default::default() };
            let request = UpdateActionResultRequest {
                instance_name: link.instance.clone(),
                action_digest: Some(action.digest),
                action_result: Some(result),
                ..Default::default()
            };
            let mut cache = ActionCacheClient::new(link.channel.clone());
            let answer = cache.update_action_result(link.request(request));
            self.call("UpdateActionResult", DEADLINE, answer).await
        };
        try_join_all(actions.into_iter().map(update)).await.map(drop)
    }
}
