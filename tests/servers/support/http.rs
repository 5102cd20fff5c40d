//! One HTTP request to a server in another network namespace.

use std::fs::File;
use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::thread;

use nix::sched::{CloneFlags, setns};

use crate::common::PATIENCE;

/// Sends `request`, such as `GET /health`, to that network's port 8000. Any status but 200 is an error.
pub fn send(network: &File, request: &str, body: &str) -> io::Result<String> {
    let mut stream = connect(network)?;
    stream.set_read_timeout(Some(PATIENCE))?;
    // With HTTP/1.0, the reply is not chunked and ends with the connection.
    let headers = format!(
        "Host: localhost\r\nContent-Type: application/json\r\nContent-Length: {}",
        body.len()
    );
    stream.write_all(format!("{request} HTTP/1.0\r\n{headers}\r\n\r\n{body}").as_bytes())?;

    let mut reply = String::new();
    stream.read_to_string(&mut reply)?;
    match reply.split_once("\r\n\r\n") {
        Some((head, body)) if head.split(' ').nth(1) == Some("200") => Ok(body.into()),
        _ => Err(io::Error::other(format!("the reply was {reply:?}"))),
    }
}

/// A socket stays in the namespace where it was made, so only a short-lived thread has to enter it.
fn connect(network: &File) -> io::Result<TcpStream> {
    let enter_and_connect = || {
        setns(network, CloneFlags::CLONE_NEWNET).expect("these tests need root");
        TcpStream::connect("127.0.0.1:8000")
    };
    thread::scope(|scope| scope.spawn(enter_and_connect).join().unwrap())
}
