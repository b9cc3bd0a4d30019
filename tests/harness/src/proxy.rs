//! Stands between phid and a real farm, to watch the calls, delay them, or spoil them.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{future, io};

use anyhow::Result;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http_body_util::{BodyExt, BodyStream, StreamBody};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, sleep_until};
use tonic::body::Body;
use tonic::codegen::http::{HeaderMap, Request, Response};
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Channel, Endpoint, Server};
use tonic::{Code, Status};
use tower::ServiceExt;

/// A call is spoilt if its name contains the given text.
#[derive(Clone, Copy, Debug, Default)]
pub enum Fault {
    #[default]
    None,
    Delay(&'static str, Duration),
    Silence(&'static str),
    /// The status repeats the call's headers, as a careless server might.
    Refuse(&'static str, Code),
    /// Only the next such call, with UNAVAILABLE.
    RefuseOnce(&'static str),
    /// Flips a bit in the middle of each piece of the answer that has this many bytes or more.
    Damage(&'static str, usize),
    /// Ends the answer after its first piece.
    Truncate(&'static str),
    /// Holds the answer back after its first piece.
    Stall(&'static str),
}

#[derive(Clone)]
pub struct Call {
    pub name: String,
    pub headers: HeaderMap,
}

#[derive(Default)]
struct Shared {
    fault: Fault,
    calls: Vec<Call>,
}

pub struct Proxy {
    address: SocketAddr,
    shared: Arc<Mutex<Shared>>,
    _runtime: Runtime,
}

impl Proxy {
    pub fn before(farm: SocketAddr) -> Result<Self> {
        Self::start(async |listener, shared| {
            let farm = Endpoint::from_shared(format!("http://{farm}"))?.connect_lazy();
            let service = tower::service_fn(move |call| relay(call, farm.clone(), shared.clone()));
            let incoming = TcpIncoming::from(listener).with_nodelay(Some(true));
            tokio::spawn(Server::builder().serve_with_incoming(service, incoming));
            Ok(())
        })
    }

    /// Only passes bytes on, so that every round trip takes `latency` longer, a handshake's too.
    pub fn far_from(farm: SocketAddr, latency: Duration) -> Result<Self> {
        Self::start(async |listener, _| {
            tokio::spawn(async move {
                while let Ok((client, _)) = listener.accept().await {
                    tokio::spawn(delay_both_ways(client, farm, latency));
                }
            });
            Ok(())
        })
    }

    fn start(
        serve: impl AsyncFnOnce(TcpListener, Arc<Mutex<Shared>>) -> Result<()>,
    ) -> Result<Self> {
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0"))?;
        let (address, shared) = (listener.local_addr()?, Arc::default());
        runtime.block_on(serve(listener, Arc::clone(&shared)))?;
        Ok(Self { address, shared, _runtime: runtime })
    }

    pub fn url(&self) -> String {
        format!("grpc://{}", self.address)
    }

    pub fn set(&self, fault: Fault) {
        self.shared.lock().unwrap().fault = fault;
    }

    /// Those since this was last asked.
    pub fn calls(&self) -> Vec<Call> {
        std::mem::take(&mut self.shared.lock().unwrap().calls)
    }
}

async fn relay(
    request: Request<Body>,
    farm: Channel,
    shared: Arc<Mutex<Shared>>,
) -> Result<Response<Body>, Infallible> {
    let name = request.uri().path().rsplit('/').next().unwrap_or_default().to_owned();
    let fault = {
        let mut shared = shared.lock().unwrap();
        shared.calls.push(Call { name: name.clone(), headers: request.headers().clone() });
        match shared.fault {
            Fault::RefuseOnce(calls) if name.contains(calls) => {
                shared.fault = Fault::None;
                Fault::Refuse(calls, Code::Unavailable)
            }
            fault => fault,
        }
    };
    match fault {
        Fault::Delay(calls, time) if name.contains(calls) => sleep(time).await,
        Fault::Silence(calls) if name.contains(calls) => future::pending().await,
        Fault::Refuse(calls, code) if name.contains(calls) => {
            return Ok(Status::new(code, format!("{:?}", request.headers())).into_http());
        }
        _ => {}
    }
    let Ok(response) = farm.oneshot(request).await else {
        return Ok(Status::unavailable("the farm is down").into_http());
    };
    Ok(match fault {
        Fault::Damage(calls, least) if name.contains(calls) => response.map(|body| {
            Body::new(body.map_frame(move |frame| frame.map_data(|data| damage(data, least))))
        }),
        Fault::Truncate(calls) if name.contains(calls) => {
            let (head, mut body) = response.into_parts();
            let first = body.frame().await.and_then(|frame| frame.ok()?.into_data().ok());
            Response::from_parts(
                head,
                Body::new(http_body_util::Full::new(first.unwrap_or_default())),
            )
        }
        Fault::Stall(calls) if name.contains(calls) => response.map(|body| {
            let first = BodyStream::new(body).take(1);
            Body::new(StreamBody::new(first.chain(stream::pending())))
        }),
        _ => response,
    })
}

fn damage(data: Bytes, least: usize) -> Bytes {
    let mut data = Vec::from(data);
    if data.len() >= least {
        let middle = data.len() / 2;
        data[middle] ^= 1;
    }
    data.into()
}

async fn delay_both_ways(client: TcpStream, farm: SocketAddr, latency: Duration) -> io::Result<()> {
    // TCP's own handshake.
    sleep(latency).await;
    let farm = TcpStream::connect(farm).await?;
    client.set_nodelay(true)?;
    farm.set_nodelay(true)?;
    let ((from_client, to_client), (from_farm, to_farm)) = (client.into_split(), farm.into_split());
    tokio::try_join!(
        delay(from_client, to_farm, latency / 2),
        delay(from_farm, to_client, latency / 2)
    )
    .map(drop)
}

async fn delay(mut from: OwnedReadHalf, mut to: OwnedWriteHalf, time: Duration) -> io::Result<()> {
    let (sender, mut receiver) = mpsc::unbounded_channel();
    let read = async move {
        let mut buffer = vec![0; 1 << 20];
        while let length @ 1.. = from.read(&mut buffer).await? {
            let _ = sender.send((Instant::now() + time, buffer[..length].to_vec()));
        }
        Ok(())
    };
    let write = async move {
        while let Some((due, bytes)) = receiver.recv().await {
            sleep_until(due).await;
            to.write_all(&bytes).await?;
        }
        Ok(())
    };
    tokio::try_join!(read, write).map(drop)
}
