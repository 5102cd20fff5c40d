//! An HTTP server that a test plays by hand, on the loopback of the test's own network.

use crate::common::{Finish, PATIENCE, wait_for};
use nix::sched::{CloneFlags, unshare};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;

pub const OK: &str = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";

/// Gives this thread, and the containers that it starts, a network with nothing but loopback.
pub fn private_network() {
    unshare(CloneFlags::CLONE_NEWNET).unwrap();
    Command::new("busybox")
        .args(["ip", "link", "set", "lo", "up"])
        .succeed();
}

pub struct Server(TcpListener);

pub struct Exchange {
    pub head: String,
    pub body: Vec<u8>,
    pub stream: TcpStream,
}

impl Server {
    pub fn listen(address: &str) -> Self {
        let listener = TcpListener::bind(address).unwrap();
        listener.set_nonblocking(true).unwrap();
        Self(listener)
    }

    pub fn has_caller(&self) -> bool {
        self.0.accept().is_ok()
    }

    /// Reads the next request, which must begin like this.
    #[track_caller]
    pub fn expect(&self, start: &str) -> Exchange {
        let (stream, _) = wait_for(start, || self.0.accept().ok());
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let (mut reader, mut head) = (BufReader::new(&stream), String::new());
        while !head.ends_with("\r\n\r\n") {
            assert_ne!(reader.read_line(&mut head).unwrap(), 0, "{head}");
        }
        assert!(head.starts_with(start), "{head}");
        let length = head
            .lines()
            .find_map(|line| line.strip_prefix("Content-Length: ")?.parse().ok());
        let mut body = vec![0; length.unwrap_or(0)];
        reader.read_exact(&mut body).unwrap();
        Exchange { head, body, stream }
    }
}

impl Exchange {
    pub fn reply(mut self, text: &str) {
        self.stream.write_all(text.as_bytes()).unwrap();
    }
}
