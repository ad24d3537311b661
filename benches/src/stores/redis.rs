//! Redis over a Unix socket, with nothing saved.

use anyhow::Result;
use redis::{Commands, Connection};

use super::{Get, Put, Store};
use crate::workload::{Scratch, Server, Tick};

pub struct Redis {
    client: redis::Client,
    symbols: Vec<String>,
    _server: Server,
    _scratch: Scratch,
}

impl Redis {
    pub fn new(symbols: &[String]) -> Result<Self> {
        let scratch = Scratch::new()?;
        let socket = scratch.tmpfs.path().join("socket").display().to_string();
        let client = redis::Client::open(format!("unix://{socket}"))?;
        let arguments = ["--port", "0", "--save", "", "--unixsocket", &socket];
        let server = Server::start("redis-server", &arguments, || client.get_connection().is_ok())?;
        Ok(Self { client, symbols: symbols.into(), _server: server, _scratch: scratch })
    }
}

struct Session<'a>(Connection, &'a [String]);

impl Store for Redis {
    fn writer(&self) -> Result<impl Put> {
        Ok(Session(self.client.get_connection()?, &self.symbols))
    }

    fn reader(&self) -> Result<impl Get> {
        Ok(Session(self.client.get_connection()?, &self.symbols))
    }
}

impl Put for Session<'_> {
    fn put(&mut self, index: usize, tick: &Tick) -> Result<()> {
        Ok(self.0.set(&self.1[index], bytemuck::bytes_of(tick))?)
    }
}

impl Get for Session<'_> {
    fn get(&mut self, index: usize) -> Result<Option<Tick>> {
        let bytes: Option<Vec<u8>> = Commands::get(&mut self.0, &self.1[index])?;
        Ok(bytes.as_deref().map(bytemuck::pod_read_unaligned))
    }
}
