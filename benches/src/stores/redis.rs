//! Redis over a Unix socket, with nothing saved.

use anyhow::Result;
use redis::{Commands, Connection};

use super::{Get, Put, Reads, Store, Writes};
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

impl Store for Redis {
    fn writer(&self) -> Result<Writes<impl Put>> {
        Ok(Writes(self.client.get_connection()?, self.symbols.clone()))
    }

    fn reader(&self) -> Result<Reads<impl Get>> {
        Ok(Reads(self.client.get_connection()?, self.symbols.clone()))
    }
}

impl Put for Connection {
    type Key = String;

    fn put(&mut self, symbol: &String, tick: &Tick) -> Result<()> {
        Ok(self.set(symbol, bytemuck::bytes_of(tick))?)
    }
}

impl Get for Connection {
    type Key = String;

    fn get(&mut self, symbol: &String) -> Result<Option<Tick>> {
        let bytes: Option<Vec<u8>> = Commands::get(self, symbol)?;
        Ok(bytes.as_deref().map(bytemuck::pod_read_unaligned))
    }
}
