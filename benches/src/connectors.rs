//! Publishing and mirroring a cut, beside each service's client moving the same messages ready-made.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::Duration;

use anyhow::{Result, ensure};
use async_nats::HeaderMap;
use async_nats::jetstream::stream;
use futures_util::{StreamExt, TryStreamExt};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::message::OwnedMessage;
use rdkafka::mocking::MockCluster;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};
use ticksnap::{Place, Reader, Row, Storage};
use ticksnap_connect::{Endpoint, MirrorOptions, PublishOptions, Publisher};

use crate::report::{Contender, Report, time};
use crate::stores::ours::{ByHandle, Snapshot};
use crate::stores::{Store, Writes};
use crate::workload::{Scratch, Server, tickers};

const SYMBOLS: usize = 1000;

pub fn run(report: &mut Report) -> Result<()> {
    for (name, depth, measure) in [
        ("Kafka", 400, kafka as fn(&mut Report, &str, &Snapshot) -> Result<()>),
        ("NATS", 50, nats),
        ("kdb+", 1000, kdb),
    ] {
        let work = format!("Publish to {name}, per tick");
        if report.wants(&work) {
            let snapshot = Snapshot::with_depth(&tickers(SYMBOLS), depth)?;
            let handles = ByHandle(&snapshot);
            let Writes(mut writer, keys) = handles.writer()?;
            crate::one_core::write_passes(&mut writer, &keys, depth as usize)?;
            drop(writer);
            measure(report, &work, &snapshot)?;
        }
    }
    Ok(())
}

fn ticks(snapshot: &Snapshot) -> usize {
    SYMBOLS * snapshot.reader.spec().num_ticks as usize
}

fn publish(snapshot: &Snapshot, endpoint: Endpoint) -> Result<f64> {
    let source = Reader::<Row>::open(snapshot.reader.place().database(), "quotes")?;
    let publisher = Publisher::new(
        &source,
        endpoint,
        PublishOptions { once: true, ..PublishOptions::default() },
    )?;
    time(ticks(snapshot), || Ok(publisher.run(|_| false).map(drop)?))
}

fn kafka(report: &mut Report, work: &str, snapshot: &Snapshot) -> Result<()> {
    let cluster = MockCluster::new(1)?;
    cluster.create_topic("t", 4, 1)?;
    let endpoint: Endpoint = format!("kafka://{}/t", cluster.bootstrap_servers()).parse()?;
    publish(snapshot, endpoint.clone())?;
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", cluster.bootstrap_servers());
    let (consumer, mut partitions): (BaseConsumer, _) =
        (config.clone().set("group.id", "g").create()?, TopicPartitionList::new());
    (0..4).try_for_each(|partition| {
        partitions.add_partition_offset("t", partition, Offset::Beginning)
    })?;
    consumer.assign(&partitions)?;
    let samples: Vec<OwnedMessage> = consumer
        .iter()
        .take(5000)
        .map(|message| message.map(|message| message.detach()))
        .collect::<Result<_, _>>()?;
    drop(consumer);
    config
        .set("enable.idempotence", "true")
        .set("compression.type", "lz4")
        .set("partitioner", "murmur2");
    let client = Contender::new("rdkafka", || {
        // A new idempotent producer may wait half a second for its id.
        let producer: BaseProducer = config.create()?;
        producer.send(BaseRecord::to("t").key("").payload("")).map_err(|(error, _)| error)?;
        producer.flush(Duration::from_secs(10))?;
        time(ticks(snapshot), || {
            for sample in samples.iter().cycle().take(ticks(snapshot)) {
                let mut record = BaseRecord {
                    key: sample.key(),
                    payload: sample.payload(),
                    headers: sample.headers().cloned(),
                    ..BaseRecord::to("t")
                };
                while let Err((_, returned)) = producer.send(record) {
                    record = returned;
                    producer.poll(Duration::from_millis(1));
                }
                producer.poll(Duration::ZERO);
            }
            while producer.in_flight_count() > 0 {
                producer.poll(Duration::from_millis(1));
            }
            Ok(())
        })
    });
    report.compare(
        work,
        vec![
            Contender::new("ticksnap", || publish(snapshot, endpoint.clone())),
            client.target(0.8),
        ],
    )
}

fn nats(report: &mut Report, work: &str, snapshot: &Snapshot) -> Result<()> {
    let (scratch, address) = (Scratch::new()?, TcpListener::bind("127.0.0.1:0")?.local_addr()?);
    let arguments = [
        "-js",
        "-a",
        "127.0.0.1",
        "-p",
        &address.port().to_string(),
        "-sd",
        &scratch.tmpfs.path().to_string_lossy(),
    ];
    let _server = Server::start("nats-server", &arguments, || TcpStream::connect(address).is_ok())?;
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let context = runtime.block_on(async {
        async_nats::connect(address.to_string()).await.map(async_nats::jetstream::new)
    })?;
    // Each round has an empty stream, which knows no message's id.
    let renew = || {
        runtime.block_on(async {
            let _ = context.delete_stream("T").await;
            context
                .create_stream(stream::Config {
                    name: "T".into(),
                    subjects: vec!["T.>".into()],
                    ..Default::default()
                })
                .await
        })
    };
    let endpoint: Endpoint = format!("nats://{address}/T").parse()?;
    let stream = renew()?;
    publish(snapshot, endpoint.clone())?;
    let sample = runtime.block_on(stream.get_raw_message(ticks(snapshot) as u64))?;
    let client = Contender::new("async-nats", || {
        renew()?;
        let numbered = |number| {
            let mut headers: HeaderMap = sample.headers.clone();
            headers.insert(
                async_nats::header::NATS_MESSAGE_ID,
                format!("T.quotes:{:x}:{number}", u64::MAX),
            );
            headers
        };
        let (headers, mut waiting): (Vec<_>, _) =
            ((0..ticks(snapshot)).map(numbered).collect(), VecDeque::new());
        time(ticks(snapshot), || {
            runtime.block_on(async {
                for headers in headers {
                    waiting.push_back(
                        context
                            .publish_with_headers(
                                sample.subject.clone(),
                                headers,
                                sample.payload.clone(),
                            )
                            .await?,
                    );
                    if waiting.len() == 4096
                        && let Some(oldest) = waiting.pop_front()
                    {
                        ensure!(!oldest.await?.duplicate);
                    }
                }
                for acknowledgement in waiting {
                    acknowledgement.await?;
                }
                Ok(())
            })
        })
    });
    let ours = Contender::new("ticksnap", || {
        renew().map_err(Into::into).and_then(|_| publish(snapshot, endpoint.clone()))
    });
    report.compare(work, vec![ours, client.target(0.8)])?;

    renew()?;
    publish(snapshot, endpoint.clone())?;
    let client = Contender::new("async-nats", || {
        time(ticks(snapshot), || {
            runtime.block_on(async {
                let config = async_nats::jetstream::consumer::pull::OrderedConfig::default();
                let consumer = context.get_stream("T").await?.create_consumer(config).await?;
                let messages = consumer.messages().await?.take(ticks(snapshot));
                Ok(messages.try_for_each(|_| async { Ok(()) }).await?)
            })
        })
    });
    let ours = Contender::new("ticksnap", || mirror(snapshot, endpoint.clone()));
    report.compare(&work.replace("Publish to", "Mirror from"), vec![ours, client])
}

fn mirror(snapshot: &Snapshot, endpoint: Endpoint) -> Result<f64> {
    let (scratch, count) = (Scratch::new()?, ticks(snapshot) as u64);
    let place = Place::new(&scratch.database(), "mirror", Storage::MemoryMappedFile)?;
    let options = MirrorOptions { count: Some(count), ..MirrorOptions::default() };
    time(ticks(snapshot), || {
        ensure!(ticksnap_connect::mirror(&place, endpoint, &options, || false)?.stored == count);
        Ok(())
    })
}

/// The server only takes messages and answers the synchronous ones, so this is the publisher's own cost.
fn kdb(report: &mut Report, work: &str, snapshot: &Snapshot) -> Result<()> {
    fn discard(mut socket: TcpStream) -> io::Result<()> {
        socket.read_exact(&mut [0; 2])?;
        socket.write_all(&[3])?;
        let (mut header, mut body) = ([0; 8], Vec::new());
        loop {
            socket.read_exact(&mut header)?;
            let [_, kind, _, _, length @ ..] = header;
            body.resize(u32::from_le_bytes(length) as usize - 8, 0);
            socket.read_exact(&mut body)?;
            if kind == 1 {
                socket.write_all(&[1, 2, 0, 0, 10, 0, 0, 0, 101, 0])?;
            }
        }
    }
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?;
    std::thread::spawn(move || {
        listener.incoming().for_each(|socket| drop(socket.and_then(discard)))
    });
    let mut message = vec![0; 61 * ticks(snapshot) / 64];
    let length = message.len() as u32;
    message[..8].copy_from_slice(&[[1, 1, 0, 0], length.to_le_bytes()].concat());
    let socket = Contender::new("as many bytes on a socket", || {
        let mut socket = TcpStream::connect(address)?;
        socket.write_all(&[3, 0]).and_then(|()| socket.read_exact(&mut [0]))?;
        time(ticks(snapshot), || {
            Ok((0..64).try_for_each(|_| {
                socket.write_all(&message).and_then(|()| socket.read_exact(&mut [0; 10]))
            })?)
        })
    });
    report.compare(
        work,
        vec![
            Contender::new("ticksnap", || {
                publish(snapshot, format!("kdb://{address}/upd").parse()?)
            }),
            socket,
        ],
    )
}
