//! iceoryx2 between processes: its blackboard, and its publish-subscribe queues.

use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use iceoryx2::port::publisher::Publisher;
use iceoryx2::port::reader::EntryHandle;
use iceoryx2::port::subscriber::Subscriber;
use iceoryx2::port::writer::EntryHandleMut;
use iceoryx2::prelude::*;
use iceoryx2::service::port_factory::{blackboard, publish_subscribe};

use super::{Get, Put, Store};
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
    fn writer(&self) -> Result<impl Put> {
        let writer = self.service.writer_builder().create()?;
        Ok((0..self.keys).map(|key| writer.entry::<Tick>(&key)).collect::<Result<Vec<_>, _>>()?)
    }

    fn reader(&self) -> Result<impl Get> {
        let reader = self.service.reader_builder().create()?;
        Ok((0..self.keys).map(|key| reader.entry::<Tick>(&key)).collect::<Result<Vec<_>, _>>()?)
    }
}

impl Put for Vec<EntryHandleMut<ipc::Service, u64, Tick>> {
    #[inline(always)]
    fn put(&mut self, index: usize, tick: &Tick) -> Result<()> {
        self[index].update_with_copy(*tick);
        Ok(())
    }
}

impl Get for Vec<EntryHandle<ipc::Service, u64, Tick>> {
    #[inline(always)]
    fn get(&mut self, index: usize) -> Result<Option<Tick>> {
        Ok(Some(*self[index].get()))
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
    fn writer(&self) -> Result<impl Put> {
        Ok(self.0.publisher_builder().create()?)
    }

    fn reader(&self) -> Result<impl Get> {
        Ok(self.0.subscriber_builder().create()?)
    }
}

impl Put for Publisher<ipc::Service, Tick, ()> {
    #[inline(always)]
    fn put(&mut self, _: usize, tick: &Tick) -> Result<()> {
        self.loan_uninit()?.write_payload(*tick).send()?;
        Ok(())
    }
}

impl Get for Subscriber<ipc::Service, Tick, ()> {
    #[inline(always)]
    fn get(&mut self, _: usize) -> Result<Option<Tick>> {
        Ok(self.receive()?.map(|sample| *sample))
    }
}
