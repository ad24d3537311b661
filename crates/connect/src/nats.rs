//! NATS JetStream, the reliable stream.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_nats::connection::State;
use async_nats::header::NATS_MESSAGE_ID;
use async_nats::jetstream::consumer::{DeliverPolicy, pull};
use async_nats::jetstream::context::{ContextBuilder, PublishAckFuture};
use async_nats::jetstream::{self, stream};
use async_nats::{ConnectOptions, HeaderMap, HeaderName, Subject};
use bytes::Bytes;
use futures_util::StreamExt;
use ticksnap::Reader;
use tokio::runtime::Runtime;

use crate::message::{CHANGE_HEADER, Encoder, Incoming, ORIGIN_HEADER};
use crate::mirror::{Offsets, Subscription};
use crate::publisher::{Change, Sink};
use crate::retry::{Failure, Retry};
use crate::{Endpoint, Error, Result};

const TIMEOUT: Duration = Duration::from_secs(5);
/// Messages that may await their acknowledgement, and their bytes.
const WINDOW: (usize, usize) = (4096, 16 << 20);

/// How to reach a stream.
struct Server {
    runtime: Runtime,
    hosts: Vec<String>,
    stream: String,
    options: ConnectOptions,
    retry: Retry,
}

impl Server {
    fn new(endpoint: &mut Endpoint) -> Result<Self> {
        let stream = endpoint.take("prefix").unwrap_or_default() + &endpoint.name;
        if stream.len() > 255 || !stream.chars().all(is_plain) {
            return Err(Error::invalid(
                "address",
                "a stream is up to 255 letters, digits, '_' and '-'",
            ));
        }
        let mut options =
            ConnectOptions::new().name("ticksnap").require_tls(endpoint.take_parsed("tls", false)?);
        if let Some(user) = endpoint.take("user") {
            options =
                options.user_and_password(user, endpoint.take("password").unwrap_or_default());
        }
        if let Some(token) = endpoint.take("token") {
            options = options.token(token);
        }
        if let Some(credentials) = endpoint.take("credentials") {
            let invalid =
                |_| Error::invalid("option", "credentials must be the content of a .creds file");
            options = options.credentials(&credentials).map_err(invalid)?;
        }
        if let Some(path) = endpoint.take("ca") {
            options = options.add_root_certificates(path.into()).require_tls(true);
        }
        let retry = endpoint.take_retry(10)?;
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
        let hosts = endpoint.hosts.split(',').map(Into::into).collect();
        Ok(Self {
            runtime: runtime.map_err(|cause| retry.error(cause))?,
            hosts,
            stream,
            options,
            retry,
        })
    }

    /// A connection that stays down once it is lost. One that came back by itself would deliver
    /// newer messages ahead of those that were lost with it.
    async fn connect(&self) -> Result<jetstream::Context, Failure> {
        let is_up = Arc::new(AtomicBool::new(false));
        let was_up = is_up.clone();
        let delay =
            move |_| if was_up.load(Ordering::Relaxed) { Duration::MAX } else { Duration::ZERO };
        let client =
            self.options.clone().reconnect_delay_callback(delay).connect(&self.hosts).await?;
        is_up.store(true, Ordering::Relaxed);
        Ok(ContextBuilder::new().timeout(TIMEOUT).build(client))
    }

    fn subject(&self, table: &str) -> String {
        format!("{}.{}", self.stream, table.replace(|character| !is_plain(character), "_"))
    }
}

fn is_plain(character: char) -> bool {
    character.is_alphanumeric() || "_-".contains(character)
}

pub(crate) struct Producer {
    encoder: Encoder,
    deduplicate: bool,
    window: Window,
    server: Server,
}

/// The client takes a message's headers for its own, so they are made from this each time it is sent.
struct Pending {
    change: String,
    origin: Arc<str>,
    id: Option<(u64, u32, u64)>,
    value: Bytes,
}

impl Pending {
    fn headers(&self, subject: &str) -> HeaderMap {
        let mut headers = HeaderMap::new();
        headers.insert(HeaderName::from_static(CHANGE_HEADER), self.change.as_str());
        headers.insert(HeaderName::from_static(ORIGIN_HEADER), &*self.origin);
        if let Some((incarnation, series, number)) = self.id {
            headers.insert(NATS_MESSAGE_ID, format!("{subject}:{incarnation:x}:{series}:{number}"));
        }
        headers
    }
}

/// The messages that are not yet acknowledged, oldest first.
struct Window {
    subject: Subject,
    config: stream::Config,
    context: Option<jetstream::Context>,
    messages: VecDeque<Pending>,
    bytes: usize,
    /// Of the first messages, which have been sent on this connection.
    acknowledgements: VecDeque<PublishAckFuture>,
}

impl Producer {
    pub fn new(mut endpoint: Endpoint, source: &Reader) -> Result<Self> {
        let (encoder, server) = (Encoder::new(&mut endpoint, source)?, Server::new(&mut endpoint)?);
        let config = stream::Config {
            name: server.stream.clone(),
            subjects: vec![format!("{}.>", server.stream)],
            max_age: endpoint.take_duration("max_age", Duration::ZERO)?,
            duplicate_window: endpoint.take_duration("duplicate_window", Duration::ZERO)?,
            ..Default::default()
        };
        let deduplicate = endpoint.take_parsed("deduplicate", true)?;
        endpoint.refuse_rest()?;
        let subject = server.subject(&encoder.table).into();
        let mut window = Window {
            subject,
            config,
            context: None,
            messages: VecDeque::new(),
            bytes: 0,
            acknowledgements: VecDeque::new(),
        };
        window.settle(&server, (0, 0)).map(|()| Self { encoder, deduplicate, window, server })
    }
}

impl Window {
    /// Sends every message, and waits until no more than `allowed` are unacknowledged.
    fn settle(&mut self, server: &Server, allowed: (usize, usize)) -> Result<()> {
        server.retry.run(|| {
            server.runtime.block_on(async {
                self.try_settle(server, allowed).await.inspect_err(|_| {
                    self.context = None;
                    self.acknowledgements.clear();
                })
            })
        })
    }

    async fn try_settle(
        &mut self,
        server: &Server,
        allowed: (usize, usize),
    ) -> Result<(), Failure> {
        let context = match self
            .context
            .take()
            .filter(|context| context.client().connection_state() == State::Connected)
        {
            Some(context) => context,
            None => {
                self.acknowledgements.clear();
                let context = server.connect().await?;
                context.get_or_create_stream(self.config.clone()).await?;
                context
            }
        };
        let context = self.context.insert(context);
        loop {
            let sent = self.acknowledgements.len();
            if let Some(message) = self.messages.get(sent).filter(|_| sent < WINDOW.0) {
                let publishing = context.publish_with_headers(
                    self.subject.clone(),
                    message.headers(&self.subject),
                    message.value.clone(),
                );
                self.acknowledgements.push_back(publishing.await?);
            } else if (self.messages.len() > allowed.0 || self.bytes > allowed.1)
                && let Some(acknowledgement) = self.acknowledgements.pop_front()
            {
                acknowledgement.await?;
                self.bytes -= self.messages.pop_front().map_or(0, |message| message.value.len());
            } else {
                return Ok(());
            }
        }
    }
}

impl Sink for Producer {
    fn send(&mut self, source: &Reader, change: Change) -> Result<()> {
        /// Messages that are encoded before they are handed over, so that the server has work meanwhile.
        const STRIDE: usize = 256;
        let Self { encoder, deduplicate, window, server } = self;
        encoder.encode(source, change, |message| {
            let value = Bytes::copy_from_slice(message.value.unwrap_or_default());
            window.bytes += value.len();
            let (change, origin, id) =
                (message.change.into(), message.origin.clone(), deduplicate.then_some(message.id));
            window.messages.push_back(Pending { change, origin, id, value });
            let is_due = window.messages.len() - window.acknowledgements.len() >= STRIDE;
            if is_due { window.settle(server, WINDOW) } else { Ok(()) }
        })?;
        window.settle(server, WINDOW)
    }

    fn flush(&mut self) -> Result<()> {
        self.window.settle(&self.server, (0, 0))
    }
}

pub(crate) struct Consumer {
    connection: Option<Connection>,
    filter: String,
    offsets: Offsets,
    pending: u64,
    server: Server,
}

struct Connection {
    client: async_nats::Client,
    messages: pull::Ordered,
    /// Stands for the partition, so that a stream that was deleted and made again is read from its start.
    created: i64,
}

impl Consumer {
    pub fn new(mut endpoint: Endpoint, table: Option<&str>, start: &Offsets) -> Result<Self> {
        let server = Server::new(&mut endpoint)?;
        endpoint.refuse_rest()?;
        let filter = table.map(|table| server.subject(table)).unwrap_or_default();
        Ok(Self { connection: None, filter, offsets: start.clone(), pending: u64::MAX, server })
    }

    async fn connect(&self) -> Result<(Connection, u64), Failure> {
        let context = self.server.connect().await?;
        let stream = context.get_stream(&self.server.stream).await?;
        let created = stream.cached_info().created.unix_timestamp_nanos() as i64;
        let start_sequence = self.offsets.get(&created).copied().unwrap_or(1);
        let config = pull::OrderedConfig {
            filter_subject: self.filter.clone(),
            deliver_policy: DeliverPolicy::ByStartSequence { start_sequence },
            ..Default::default()
        };
        let consumer = stream.create_consumer(config).await?;
        let pending = consumer.cached_info().num_pending;
        Ok((
            Connection { client: context.client(), messages: consumer.messages().await?, created },
            pending,
        ))
    }
}

impl Subscription for Consumer {
    fn next(
        &mut self,
        wait: Duration,
        take: &mut dyn FnMut(Incoming) -> Result<()>,
    ) -> Result<bool> {
        // Timers reach for the runtime as they are made.
        let _entered = self.server.runtime.enter();
        let mut connection = match self.connection.take() {
            Some(connection) => connection,
            None => {
                let connection;
                (connection, self.pending) =
                    self.server.retry.run(|| self.server.runtime.block_on(self.connect()))?;
                connection
            }
        };
        let message = match self
            .server
            .runtime
            .block_on(tokio::time::timeout(wait, connection.messages.next()))
        {
            Ok(Some(Ok(message))) => message,
            Ok(_) => return Ok(false),
            Err(_) => {
                self.connection = (connection.client.connection_state() == State::Connected)
                    .then_some(connection);
                return Ok(false);
            }
        };
        let (partition, info) =
            (connection.created, message.info().map_err(|cause| self.server.retry.error(cause))?);
        (self.connection, self.pending) = (Some(connection), info.pending);
        let next = self.offsets.entry(partition).or_default();
        if info.stream_sequence < *next {
            return Ok(false);
        }
        *next = info.stream_sequence + 1;
        let header = |name| {
            Some(message.headers.as_ref()?.get(HeaderName::from_static(name))?.as_str().as_bytes())
        };
        let headers = header(CHANGE_HEADER).zip(header(ORIGIN_HEADER));
        take(Incoming { partition, offset: info.stream_sequence, value: &message.payload, headers })
            .map(|()| true)
    }

    fn is_caught_up(&self) -> bool {
        self.pending == 0
    }

    fn place(&self, _: i64, offset: u64) -> String {
        format!("{}, offset {offset}", self.server.retry.address)
    }
}
