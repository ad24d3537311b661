//! iceoryx2 between processes: its blackboard, and its publish-subscribe queues.

use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use iceoryx2::port::publisher::Publisher;
use iceoryx2::port::reader::EntryHandle;
use iceoryx2::port::subscriber::Subscriber;
use iceoryx2::port::writer::EntryHandleMut;
use iceoryx2::prelude::*;
use iceoryx2::service::port_factory::{blackboard, publish_subscribe};

use super::{Get, Put, Reads, Store, Writes};
use crate::workload::{Tick, shuffled};

fn new_service() -> Result<(Node<ipc::Service>, ServiceName)> {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    let name =
        format!("ticksnap-bench/{}/{}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
    let node = NodeBuilder::new().signal_handling_mode(SignalHandlingMode::Disabled).create()?;
    Ok((node, name.as_str().try_into()?))
}

pub struct Blackboard {
    service: blackboard::PortFactory<ipc::Service, u64>,
    keys: u64,
}

impl Blackboard {
    pub fn new(keys: usize) -> Result<Self> {
        let (node, name) = new_service()?;
        let mut creator = node.service_builder(&name).blackboard_creator::<u64>();
        for key in shuffled(keys) {
            creator = creator.add(key as u64, Tick::numbered(0));
        }
        Ok(Self { service: creator.create()?, keys: keys as u64 })
    }
}

impl Store for Blackboard {
    fn writer(&self) -> Result<Writes<impl Put>> {
        let writer = self.service.writer_builder().create()?;
        let entries = (0..self.keys).map(|key| writer.entry::<Tick>(&key));
        Ok(Writes(Entries, entries.collect::<Result<_, _>>()?))
    }

    fn reader(&self) -> Result<Reads<impl Get>> {
        let reader = self.service.reader_builder().create()?;
        let entries = (0..self.keys).map(|key| reader.entry::<Tick>(&key));
        Ok(Reads(Entries, entries.collect::<Result<_, _>>()?))
    }
}

struct Entries;

impl Put for Entries {
    type Key = EntryHandleMut<ipc::Service, u64, Tick>;

    #[inline(always)]
    fn put(&mut self, entry: &Self::Key, tick: &Tick) -> Result<()> {
        entry.update_with_copy(*tick);
        Ok(())
    }
}

impl Get for Entries {
    type Key = EntryHandle<ipc::Service, u64, Tick>;

    #[inline(always)]
    fn get(&mut self, entry: &Self::Key) -> Result<Option<Tick>> {
        Ok(Some(*entry.get()))
    }
}

pub struct Queue(publish_subscribe::PortFactory<ipc::Service, Tick, ()>);

impl Queue {
    /// The smallest queue that one publisher and one subscriber can share, which is the fastest.
    pub fn new() -> Result<Self> {
        let (node, name) = new_service()?;
        let builder = node.service_builder(&name).publish_subscribe::<Tick>();
        Ok(Self(
            builder
                .max_publishers(1)
                .max_subscribers(1)
                .history_size(0)
                .subscriber_max_buffer_size(1)
                .create()?,
        ))
    }
}

impl Store for Queue {
    fn writer(&self) -> Result<Writes<impl Put>> {
        Ok(Writes(self.0.publisher_builder().create()?, vec![()]))
    }

    fn reader(&self) -> Result<Reads<impl Get>> {
        Ok(Reads(self.0.subscriber_builder().create()?, vec![()]))
    }
}

impl Put for Publisher<ipc::Service, Tick, ()> {
    type Key = ();

    #[inline(always)]
    fn put(&mut self, (): &(), tick: &Tick) -> Result<()> {
        self.loan_uninit()?.write_payload(*tick).send()?;
        Ok(())
    }
}

impl Get for Subscriber<ipc::Service, Tick, ()> {
    type Key = ();

    #[inline(always)]
    fn get(&mut self, (): &()) -> Result<Option<Tick>> {
        Ok(self.receive()?.map(|sample| *sample))
    }
}
