//! The farm's content-addressed store: small blobs in batches, and large ones as streams.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use bazel_remote_apis::build::bazel::remote::execution::v2::content_addressable_storage_client::ContentAddressableStorageClient as Store;
use bazel_remote_apis::build::bazel::remote::execution::v2::{
    BatchReadBlobsRequest, BatchUpdateBlobsRequest, Digest, FindMissingBlobsRequest,
    batch_update_blobs_request,
};
use bazel_remote_apis::google::bytestream::byte_stream_client::ByteStreamClient;
use bazel_remote_apis::google::bytestream::{ReadRequest, WriteRequest};
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use prost::Message;
use tonic::{Code, Response};

use super::connection::{Connection, DEADLINE, Link, UPLINK_BYTES};
use super::{Error, Result, compute};

/// What a digest and its framing add to a batch.
const ITEM_BYTES: usize = 128;
const CHUNK_BYTES: usize = 1 << 20;
const CONCURRENT_CALLS: usize = 8;
/// No entry of ours is larger, so a digest that says so is damaged.
const LARGEST_BLOB: usize = 1 << 30;

#[derive(Clone)]
pub struct Blob {
    pub digest: Digest,
    pub data: Bytes,
}

impl Blob {
    pub fn new(data: impl Into<Bytes>) -> Self {
        let data = data.into();
        let hash = hex::encode(ring::digest::digest(&ring::digest::SHA256, &data));
        Self { digest: Digest { hash, size_bytes: data.len() as i64 }, data }
    }

    pub fn of(message: &impl Message) -> Self {
        Self::new(message.encode_to_vec())
    }
}

fn size(digest: &Digest) -> usize {
    usize::try_from(digest.size_bytes).unwrap_or(usize::MAX)
}

/// Groups items for one call each. One that is too large for a batch stands alone.
fn batches<T>(items: Vec<T>, link: &Link, digest: impl Fn(&T) -> &Digest) -> Vec<Vec<T>> {
    group(items, link.batch_bytes, |item| size(digest(item)).saturating_add(ITEM_BYTES))
}

/// Cuts `items` into runs of at most `limit` bytes, or of one item.
pub fn group<T>(items: Vec<T>, limit: usize, bytes: impl Fn(&T) -> usize) -> Vec<Vec<T>> {
    let (mut groups, mut room) = (Vec::<Vec<T>>::new(), 0);
    for item in items {
        let bytes = bytes(&item);
        match groups.last_mut() {
            Some(group) if bytes <= room => {
                room -= bytes;
                group.push(item);
            }
            _ => {
                room = limit.saturating_sub(bytes);
                groups.push(vec![item]);
            }
        }
    }
    groups
}

/// Allows for a link of 200 kB/s.
fn deadline_for(bytes: usize) -> Duration {
    DEADLINE + Duration::from_secs(bytes as u64 / 200_000)
}

impl Connection {
    /// Those of the blobs that the farm has, and that arrive intact.
    pub async fn read(&self, mut digests: Vec<Digest>) -> Result<HashMap<Digest, Bytes>> {
        let link = &*self.link().await?;
        digests.retain(|digest| size(digest) <= LARGEST_BLOB);
        let read = |batch: Vec<Digest>| async move {
            let received = match &batch[..] {
                [large] if size(large) > link.batch_bytes => self.read_stream(link, large).await?,
                _ => self.read_batch(link, batch.clone()).await?,
            };
            let bytes: usize = received.iter().map(Vec::len).sum();
            self.count(|counts| counts.bytes_received += bytes as u64);
            let blobs = compute(|| received.into_iter().map(Blob::new).collect::<Vec<_>>()).await?;
            let (intact, damaged): (Vec<_>, Vec<_>) =
                blobs.into_iter().partition(|blob| batch.contains(&blob.digest));
            if !damaged.is_empty() {
                self.fail("BatchReadBlobs", &Error::unusable("a blob came damaged"));
            }
            Ok(intact)
        };
        let reads = stream::iter(batches(digests, link, |digest| digest)).map(read);
        let blobs: Vec<Blob> = reads.buffer_unordered(CONCURRENT_CALLS).try_concat().await?;
        Ok(blobs.into_iter().map(|blob| (blob.digest, blob.data)).collect())
    }

    /// Asking also tells the farm to keep those that it has.
    pub async fn missing(&self, blob_digests: Vec<Digest>) -> Result<HashSet<Digest>> {
        let link = &*self.link().await?;
        let instance_name = link.instance.clone();
        let request = FindMissingBlobsRequest { instance_name, blob_digests, ..Default::default() };
        let mut store = Store::new(link.channel.clone());
        let answer = store.find_missing_blobs(link.request(request));
        let answer = self.call("FindMissingBlobs", DEADLINE, answer).await?;
        Ok(answer.missing_blob_digests.into_iter().collect())
    }

    pub async fn write(&self, blobs: Vec<Blob>) -> Result<()> {
        let link = &*self.link().await?;
        let write = |batch: Vec<Blob>| async move {
            let bytes: usize = batch.iter().map(|blob| blob.data.len()).sum();
            let _share = link.uplink.acquire_many(bytes.min(UPLINK_BYTES) as u32).await;
            match &batch[..] {
                [large] if bytes > link.batch_bytes => self.write_stream(link, large).await?,
                _ => self.write_batch(link, batch).await?,
            }
            self.count(|counts| counts.bytes_sent += bytes as u64);
            Ok(())
        };
        let writes = stream::iter(batches(blobs, link, |blob| &blob.digest)).map(write);
        writes.buffer_unordered(CONCURRENT_CALLS).try_collect().await
    }

    async fn read_batch(&self, link: &Link, digests: Vec<Digest>) -> Result<Vec<Vec<u8>>> {
        let instance_name = link.instance.clone();
        let request = BatchReadBlobsRequest { instance_name, digests, ..Default::default() };
        let mut store = Store::new(link.channel.clone());
        let answer = store.batch_read_blobs(link.request(request));
        let blobs = self.call("BatchReadBlobs", DEADLINE, answer).await?.responses.into_iter();
        let found = blobs.filter(|blob| blob.status.as_ref().is_none_or(|status| status.code == 0));
        Ok(found.map(|blob| blob.data).collect())
    }

    async fn write_batch(&self, link: &Link, blobs: Vec<Blob>) -> Result<()> {
        const CALL: &str = "BatchUpdateBlobs";
        let requests = blobs.into_iter().map(|blob| batch_update_blobs_request::Request {
            digest: Some(blob.digest),
            data: blob.data.into(),
            ..Default::default()
        });
        let request = BatchUpdateBlobsRequest {
            instance_name: link.instance.clone(),
            requests: requests.collect(),
            ..Default::default()
        };
        let mut store = Store::new(link.channel.clone());
        let answer = async {
            let answer = store.batch_update_blobs(link.request(request)).await?;
            let mut statuses = answer.get_ref().responses.iter().flat_map(|blob| &blob.status);
            match statuses.find(|status| status.code != 0) {
                Some(status) => Err(tonic::Status::new(status.code.into(), "")),
                None => Ok(answer),
            }
        };
        self.call(CALL, deadline_for(UPLINK_BYTES), answer).await.map(drop)
    }

    async fn read_stream(&self, link: &Link, digest: &Digest) -> Result<Vec<Vec<u8>>> {
        let resource_name = link.resource(&format!("blobs/{}/{}", digest.hash, digest.size_bytes));
        let request = link.request(ReadRequest { resource_name, ..Default::default() });
        let answer = async {
            let client = ByteStreamClient::new(link.channel.clone());
            let mut client = client.max_decoding_message_size(LARGEST_BLOB);
            let (mut chunks, mut data) = (client.read(request).await?.into_inner(), Vec::new());
            while data.len() <= size(digest)
                && let Some(chunk) = chunks.message().await?
            {
                data.extend(chunk.data);
            }
            Ok(Response::new(vec![data]))
        };
        match self.call("Read", deadline_for(size(digest)), answer).await {
            Err(error) if error.is(Code::NotFound) => Ok(Vec::new()),
            answer => answer,
        }
    }

    async fn write_stream(&self, link: &Link, Blob { digest, data }: &Blob) -> Result<()> {
        let (upload, Digest { hash, size_bytes }) = (uuid::Uuid::new_v4(), digest);
        let name = link.resource(&format!("uploads/{upload}/blobs/{hash}/{size_bytes}"));
        let data = data.clone();
        let chunks = (0..data.len()).step_by(CHUNK_BYTES).map(move |start| {
            let end = data.len().min(start + CHUNK_BYTES);
            WriteRequest {
                resource_name: name.clone(),
                write_offset: start as i64,
                finish_write: end == data.len(),
                data: data[start..end].to_vec(),
            }
        });
        let mut client = ByteStreamClient::new(link.channel.clone());
        let answer = client.write(link.request(stream::iter(chunks)));
        let answer = self.call("Write", deadline_for(size(digest)), answer).await?;
        let is_whole = answer.committed_size == *size_bytes;
        is_whole.then_some(()).ok_or_else(|| Error::unusable("an upload was cut short"))
    }
}
