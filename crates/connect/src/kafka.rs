//! Kafka, through librdkafka.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use rdkafka::config::{FromClientConfigAndContext, RDKafkaLogLevel};
use rdkafka::consumer::{BaseConsumer, Consumer as _, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::{Header, Headers, OwnedHeaders};
use rdkafka::producer::{BaseProducer, BaseRecord, DeliveryResult, Producer as _, ProducerContext};
use rdkafka::{ClientConfig, ClientContext, Message, Offset, TopicPartitionList};
use ticksnap::Reader;

use crate::message::{CHANGE_HEADER, Encoder, Incoming, ORIGIN_HEADER};
use crate::mirror::{Offsets, Subscription};
use crate::publisher::{Change, Sink};
use crate::retry::{Failure, Retry};
use crate::{Endpoint, Error, PATIENCE, Result};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(2);
/// How often a consumer looks for new partitions, and so learns that its brokers are gone.
const METADATA_INTERVAL: Duration = Duration::from_secs(10);

/// Keeps what librdkafka reports on the side.
#[derive(Default)]
struct Reports {
    undelivered: OnceLock<KafkaError>,
    last_reason: Mutex<String>,
}

impl Reports {
    fn last_reason(&self) -> MutexGuard<'_, String> {
        self.last_reason.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn explain(&self, error: &KafkaError) -> String {
        format!("{error} {}", self.last_reason()).trim_end().into()
    }
}

impl ClientContext for Reports {
    fn log(&self, _: RDKafkaLogLevel, _: &str, _: &str) {}

    fn error(&self, error: KafkaError, reason: &str) {
        use RDKafkaErrorCode::{AllBrokersDown, PartitionEOF};
        if !matches!(error.rdkafka_error_code(), Some(AllBrokersDown | PartitionEOF)) {
            *self.last_reason() = reason.into();
        }
    }
}

impl ConsumerContext for Reports {}

impl ProducerContext for Reports {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult, (): ()) {
        if let Err((error, _)) = result {
            self.undelivered.get_or_init(|| error.clone());
        }
    }
}

/// A client with `defaults`, and then every option that is left.
fn client<C: FromClientConfigAndContext<Reports>>(
    endpoint: &mut Endpoint,
    defaults: &[(&str, &str)],
) -> Result<C> {
    let is_legal = |character: char| character.is_ascii_alphanumeric() || "._-".contains(character);
    if endpoint.name.len() > 249 || !endpoint.name.chars().all(is_legal) {
        return Err(Error::invalid(
            "address",
            "a topic is up to 249 of A-Z, a-z, 0-9, '.', '_' and '-'",
        ));
    }
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", &endpoint.hosts);
    for &(key, value) in defaults {
        config.set(key, value);
    }
    for (key, value) in endpoint.take_rest() {
        config.set(key.strip_prefix("topic_config.").unwrap_or(&key), value);
    }
    config.create_with_context(Reports::default()).map_err(|error| match error {
        // As it stands, this error would show the value.
        KafkaError::ClientConfig(_, reason, ..) => Error::invalid("option", reason),
        error => Error::invalid("option", error.to_string()),
    })
}

pub(crate) struct Producer {
    producer: BaseProducer<Reports>,
    encoder: Encoder,
    topic: String,
    retry: Retry,
}

impl Producer {
    pub fn new(mut endpoint: Endpoint, source: &Reader) -> Result<Self> {
        let (encoder, retry) = (Encoder::new(&mut endpoint, source)?, endpoint.take_retry(10)?);
        // librdkafka does the retrying, since only it can do so without repeats.
        let deadline = retry.wait.saturating_mul(retry.retries).max(REQUEST_TIMEOUT);
        let defaults = [
            ("enable.idempotence", "true"),
            ("message.timeout.ms", &deadline.as_millis().min(i32::MAX as u128).to_string()),
            // Java's, and unlike the default it keeps the empty symbol in one partition.
            ("partitioner", "murmur2"),
            ("compression.type", "lz4"),
            ("queue.buffering.max.kbytes", "65536"),
        ];
        Ok(Self {
            producer: client(&mut endpoint, &defaults)?,
            encoder,
            topic: endpoint.name,
            retry,
        })
    }
}

/// Takes delivery reports, and fails if any message was lost.
fn poll(producer: &BaseProducer<Reports>, retry: &Retry, wait: Duration) -> Result<()> {
    producer.poll(wait);
    let reports = producer.context();
    reports.undelivered.get().map_or(Ok(()), |error| Err(retry.error(reports.explain(error))))
}

impl Sink for Producer {
    fn send(&mut self, source: &Reader, change: Change) -> Result<()> {
        let Self { producer, encoder, topic, retry } = self;
        encoder.encode(source, change, |message| {
            let headers = OwnedHeaders::new_with_capacity(2)
                .insert(Header { key: CHANGE_HEADER, value: Some(message.change) })
                .insert(Header { key: ORIGIN_HEADER, value: Some(&**message.origin) });
            let mut record = BaseRecord { payload: message.value, ..BaseRecord::to(topic) }
                .key(message.symbol)
                .headers(headers);
            loop {
                match producer.send(record) {
                    Ok(()) => return Ok(()),
                    Err((KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull), returned)) => {
                        record = returned
                    }
                    Err((error, _)) => return Err(retry.error(error)),
                }
                poll(producer, retry, Duration::from_millis(1))?;
            }
        })?;
        poll(producer, retry, Duration::ZERO)
    }

    fn flush(&mut self) -> Result<()> {
        while self.producer.in_flight_count() > 0 {
            poll(&self.producer, &self.retry, Duration::from_millis(1))?;
        }
        poll(&self.producer, &self.retry, Duration::ZERO)
    }
}

pub(crate) struct Consumer {
    consumer: BaseConsumer<Reports>,
    topic: String,
    retry: Retry,
    start: Offsets,
    assigned: BTreeSet<i32>,
    /// For each partition that has not been read to its end, where that end was.
    ends: BTreeMap<i32, i64>,
    last_look: Instant,
}

impl Consumer {
    pub fn new(mut endpoint: Endpoint, start: &Offsets) -> Result<Self> {
        let retry = endpoint.take_retry(10)?;
        // Offsets are kept with the mirror, so the group is never joined and nothing is committed.
        let defaults = [
            ("group.id", "ticksnap"),
            ("enable.auto.commit", "false"),
            ("auto.offset.reset", "earliest"),
            ("enable.partition.eof", "true"),
            ("fetch.queue.backoff.ms", "10"),
        ];
        let mut consumer = Self {
            consumer: client(&mut endpoint, &defaults)?,
            topic: endpoint.name,
            retry,
            start: start.clone(),
            assigned: BTreeSet::new(),
            ends: BTreeMap::new(),
            last_look: Instant::now(),
        };
        consumer.look_for_partitions().map(|()| consumer)
    }

    fn look_for_partitions(&mut self) -> Result<()> {
        self.retry.clone().run(|| self.assign_new_partitions())?;
        self.last_look = Instant::now();
        Ok(())
    }

    fn assign_new_partitions(&mut self) -> Result<(), Failure> {
        let metadata =
            self.consumer.fetch_metadata(Some(&self.topic), REQUEST_TIMEOUT).map_err(|error| {
                // Until something is assigned, a poll can take no message, only the reason.
                while self.assigned.is_empty() && self.consumer.poll(PATIENCE / 10).is_some() {}
                self.consumer.context().explain(&error)
            })?;
        let topic = metadata.topics().first().ok_or("there is no such topic")?;
        if let Some(error) = topic.error() {
            return Err(RDKafkaErrorCode::from(error).into());
        }
        for id in topic.partitions().iter().map(|partition| partition.id()) {
            if self.assigned.contains(&id) {
                continue;
            }
            let (first, end) = self.consumer.fetch_watermarks(&self.topic, id, REQUEST_TIMEOUT)?;
            let next = self
                .start
                .get(&id.into())
                .map(|&next| next as i64)
                .filter(|next| (first..=end).contains(next));
            let mut list = TopicPartitionList::new();
            list.add_partition_offset(
                &self.topic,
                id,
                next.map_or(Offset::Beginning, Offset::Offset),
            )?;
            self.consumer.incremental_assign(&list)?;
            self.assigned.insert(id);
            self.ends.extend((next.unwrap_or(first) < end).then_some((id, end)));
        }
        Ok(())
    }
}

impl Subscription for Consumer {
    fn next(
        &mut self,
        wait: Duration,
        take: &mut dyn FnMut(Incoming) -> Result<()>,
    ) -> Result<bool> {
        if !wait.is_zero() && self.last_look.elapsed() >= METADATA_INTERVAL {
            self.look_for_partitions()?;
        }
        match self.consumer.poll(wait) {
            Some(Ok(message)) => {
                let (partition, offset) = (message.partition(), message.offset());
                if self.ends.get(&partition).is_some_and(|&end| offset + 1 >= end) {
                    self.ends.remove(&partition);
                }
                let header =
                    |key| message.headers()?.iter().find(|header| header.key == key)?.value;
                let (value, headers) = (
                    message.payload().unwrap_or_default(),
                    header(CHANGE_HEADER).zip(header(ORIGIN_HEADER)),
                );
                return take(Incoming {
                    partition: partition.into(),
                    offset: offset as u64,
                    value,
                    headers,
                })
                .map(|()| true);
            }
            Some(Err(KafkaError::PartitionEOF(partition))) => drop(self.ends.remove(&partition)),
            Some(Err(error)) if is_transient(&error) => {}
            Some(Err(error)) => {
                return Err(self.retry.error(self.consumer.context().explain(&error)));
            }
            None => {}
        }
        Ok(false)
    }

    fn is_caught_up(&self) -> bool {
        self.ends.is_empty()
    }

    fn place(&self, partition: i64, offset: u64) -> String {
        format!("{}, partition {partition}, offset {offset}", self.retry.address)
    }
}

/// librdkafka mends these by itself. If it cannot, the next look for partitions fails.
fn is_transient(error: &KafkaError) -> bool {
    use RDKafkaErrorCode::{AllBrokersDown, BrokerTransportFailure, OperationTimedOut, Resolve};
    matches!(
        error.rdkafka_error_code(),
        Some(AllBrokersDown | BrokerTransportFailure | OperationTimedOut | Resolve)
    )
}
