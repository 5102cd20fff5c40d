//! A connection to loopback on which every wait ends at a deadline.

use crate::settings::LoopbackUrl;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::{Duration, Instant};

/// Decides how long to wait.
pub trait Patience {
    /// How long the next wait may take. `None` gives up.
    fn next_wait(&mut self) -> Option<Duration>;
}

/// A plain deadline.
impl Patience for Instant {
    fn next_wait(&mut self) -> Option<Duration> {
        self.checked_duration_since(Self::now())
            .filter(|left| !left.is_zero())
    }
}

pub struct Connection<'request> {
    stream: TcpStream,
    patience: &'request mut dyn Patience,
}

impl<'request> Connection<'request> {
    pub fn open(url: &LoopbackUrl, patience: &'request mut dyn Patience) -> io::Result<Self> {
        let mut first_error = None;
        for address in url.addresses() {
            match connect(address, patience.next_wait().ok_or(ErrorKind::TimedOut)?) {
                Ok(stream) => return Ok(Self { stream, patience }),
                // That `localhost` has no IPv6 says less than why IPv4 failed.
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        Err(first_error.unwrap_or(ErrorKind::ConnectionRefused.into()))
    }

    fn patiently<T>(
        &mut self,
        mut call: impl FnMut(&mut TcpStream, Duration) -> io::Result<T>,
    ) -> io::Result<T> {
        loop {
            let wait = self.patience.next_wait().ok_or(ErrorKind::TimedOut)?;
            match call(&mut self.stream, wait) {
                Err(error)
                    if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
                result => return result,
            }
        }
    }
}

fn connect(address: &SocketAddr, timeout: Duration) -> io::Result<TcpStream> {
    let stream = TcpStream::connect_timeout(address, timeout)?;
    // Where nothing listens yet, the kernel can pick that very port for our end, and connect us to
    // ourselves. Closing with an unread byte resets that, which frees the port for the server.
    if stream.local_addr()? == *address {
        let _ = (&stream).write(b"x");
        return Err(ErrorKind::ConnectionRefused.into());
    }
    stream.set_nodelay(true)?;
    Ok(stream)
}

impl Read for Connection<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.patiently(|stream, wait| {
            stream.set_read_timeout(Some(wait))?;
            stream.read(buffer)
        })
    }
}

impl Write for Connection<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.patiently(|stream, wait| {
            stream.set_write_timeout(Some(wait))?;
            stream.write(bytes)
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
