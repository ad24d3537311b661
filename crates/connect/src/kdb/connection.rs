//! A socket to a q process: the handshake, and the frame around each message.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

use super::{MESSAGE_LIMIT, decode};
use crate::retry::{Failure, Retry};
use crate::{Endpoint, Error, Result};

const HEADER: usize = 8;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Timestamps, GUIDs and compression.
const CAPABILITY: u8 = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Async = 0,
    Sync = 1,
    Response = 2,
}

/// Puts a header before the object that `body` writes.
pub(super) fn frame(kind: Kind, body: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> Result<Vec<u8>> {
    let mut message = vec![1, kind as u8, 0, 0, 0, 0, 0, 0];
    body(&mut message)?;
    let length = message.len() as u32;
    message[4..HEADER].copy_from_slice(&length.to_le_bytes());
    Ok(message)
}

pub(super) struct Server {
    host: String,
    credentials: String,
    timeout: Duration,
    pub retry: Retry,
}

impl Server {
    pub fn new(endpoint: &mut Endpoint) -> Result<Self> {
        let user = endpoint.take("user").unwrap_or_default();
        let credentials =
            endpoint.take("password").map_or(user.clone(), |password| format!("{user}:{password}"));
        if credentials.contains('\0') || !endpoint.hosts.contains(':') {
            return Err(Error::invalid(
                "address",
                "kdb+ needs HOST:PORT, and credentials without a NUL",
            ));
        }
        let timeout = endpoint
            .take_duration("timeout", Duration::from_secs(60))?
            .max(Duration::from_millis(1));
        Ok(Self {
            host: endpoint.hosts.clone(),
            credentials,
            timeout,
            retry: endpoint.take_retry(5)?,
        })
    }

    pub fn connect(&self) -> Result<Connection, Failure> {
        let mut socket = Err(io::ErrorKind::HostUnreachable.into());
        for address in self.host.to_socket_addrs()? {
            socket = socket.or_else(|_| TcpStream::connect_timeout(&address, CONNECT_TIMEOUT));
        }
        let mut socket = socket?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(self.timeout))?;
        socket.set_write_timeout(Some(self.timeout))?;
        socket.write_all(&[self.credentials.as_bytes(), &[CAPABILITY, 0]].concat())?;
        if socket.read(&mut [0]).map_err(timed_out)? == 0 {
            return Err("the server refused the user or the password".into());
        }
        Ok(Connection { socket: BufReader::with_capacity(1 << 16, socket), timeout: self.timeout })
    }
}

fn timed_out(error: io::Error) -> io::Error {
    match error.kind() {
        io::ErrorKind::WouldBlock => io::ErrorKind::TimedOut.into(),
        io::ErrorKind::UnexpectedEof => io::Error::other("the server closed the connection"),
        _ => error,
    }
}

pub(super) struct Connection {
    socket: BufReader<TcpStream>,
    timeout: Duration,
}

impl Connection {
    pub fn send(&mut self, message: &[u8]) -> Result<(), Failure> {
        Ok(self.socket.get_mut().write_all(message).map_err(timed_out)?)
    }

    /// Whether a message, or the end of the connection, comes within `wait`.
    pub fn has_input(&mut self, wait: Duration) -> Result<bool, Failure> {
        if !self.socket.buffer().is_empty() || wait.is_zero() {
            return Ok(!self.socket.buffer().is_empty());
        }
        self.socket.get_ref().set_read_timeout(Some(wait))?;
        let is_quiet = |error: io::Error| {
            matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted)
        };
        let has_input = !self.socket.fill_buf().is_err_and(is_quiet);
        self.socket.get_ref().set_read_timeout(Some(self.timeout))?;
        Ok(has_input)
    }

    /// Whether the next message is a response, and its object.
    pub fn receive(&mut self) -> Result<(bool, Vec<u8>), Failure> {
        let mut header = [0; HEADER];
        self.socket.read_exact(&mut header).map_err(timed_out)?;
        let [1, kind, compressed @ 0..=1, 0, length @ ..] = header else {
            return Err("its reply is not little-endian kdb+ IPC".into());
        };
        let length = (u32::from_le_bytes(length) as usize)
            .checked_sub(HEADER)
            .filter(|&length| length <= MESSAGE_LIMIT);
        let (length, mut body) =
            (length.ok_or("a message is over the limit of 1 GiB")?, Vec::new());
        if self.socket.by_ref().take(length as u64).read_to_end(&mut body).map_err(timed_out)?
            < length
        {
            return Err(timed_out(io::ErrorKind::UnexpectedEof.into()).into());
        }
        Ok((
            kind == Kind::Response as u8,
            if compressed == 1 { decode::decompress(&body)? } else { body },
        ))
    }

    /// The response to the oldest synchronous message.
    pub fn response(&mut self) -> Result<Vec<u8>, Failure> {
        loop {
            if let (true, body) = self.receive()? {
                return Ok(body);
            }
        }
    }
}
