//! One HTTP request to loopback, in bounded time and memory. It follows no redirect.

use super::body::Body;
use super::connection::{Connection, Patience};
use crate::settings::Request;
use std::fmt;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};

const MAX_HEAD_BYTES: u64 = 64 << 10;
const MAX_HEADERS: usize = 256;
const MAX_BODY_BYTES: u64 = 1 << 30;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Failure {
    NotListening,
    TimedOut,
    /// Any status but a 2xx.
    Status(u16),
    Garbled,
    CutShort,
    Endless,
    Other(String),
}

/// How much of a 2xx reply to wait for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Until {
    Status,
    /// A server may send its status first and do the work while it streams.
    End,
}

#[derive(Debug, PartialEq, Eq)]
enum Framing {
    Length(u64),
    Chunked,
    UntilClose,
}

pub fn send(request: &Request, until: Until, patience: &mut dyn Patience) -> Result<(), Failure> {
    let body = request.body.as_deref().map(Body::open).transpose();
    let body = body.map_err(|error| Failure::Other(format!("{error:#}")))?;
    let mut connection = Connection::open(&request.url, patience)?;
    let sent = write_request(&mut connection, request, body);
    if sent
        .as_ref()
        .is_err_and(|error| error.kind() == ErrorKind::TimedOut)
    {
        return Err(Failure::TimedOut);
    }
    // After any other error, the server may have answered without reading all of the body.
    let until = if request.method == "HEAD" {
        Until::Status
    } else {
        until
    };
    read_reply(&mut BufReader::new(connection), until)
}

fn write_request(out: &mut impl Write, request: &Request, body: Option<Body>) -> io::Result<()> {
    let Request { method, url, .. } = request;
    let mut head = format!(
        "{method} {} HTTP/1.1\r\nHost: {}\r\n",
        url.target(),
        url.authority()
    );
    head += "User-Agent: rocm-init\r\nAccept: */*\r\nConnection: close\r\n";
    if let Some(body) = &body {
        head += &format!(
            "Content-Type: {}\r\nContent-Length: {}\r\n",
            body.content_type,
            body.bytes.limit()
        );
    } else if matches!(*method, "POST" | "PUT" | "PATCH") {
        head += "Content-Length: 0\r\n";
    }
    head += "\r\n";
    out.write_all(head.as_bytes())?;
    if let Some(mut body) = body {
        io::copy(&mut body.bytes, out)?;
    }
    Ok(())
}

fn read_reply(reply: &mut impl BufRead, until: Until) -> Result<(), Failure> {
    // One limit for all heads, so that endless interim replies end too.
    let mut heads = reply.take(MAX_HEAD_BYTES);
    let framing = loop {
        match read_head(&mut heads)? {
            (100 | 102..=199, _) => {}
            (204, _) => return Ok(()),
            (200..=299, framing) => break framing,
            (status, _) => return Err(Failure::Status(status)),
        }
    };
    if until == Until::Status {
        return Ok(());
    }
    let mut body = reply.take(MAX_BODY_BYTES);
    let skipped = match framing {
        Framing::Length(length) => skip(&mut body, length),
        Framing::Chunked => skip_chunks(&mut body),
        Framing::UntilClose => io::copy(&mut body, &mut io::sink())
            .map(drop)
            .map_err(Failure::from),
    };
    if body.limit() == 0 {
        Err(Failure::Endless)
    } else {
        skipped
    }
}

fn read_head(reply: &mut io::Take<impl BufRead>) -> Result<(u16, Framing), Failure> {
    let mut head = Vec::new();
    loop {
        let has_ended = reply.read_until(b'\n', &mut head)? == 0;
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut parsed = httparse::Response::new(&mut headers);
        match parsed.parse(&head) {
            Ok(httparse::Status::Complete(_)) => {
                return Ok((parsed.code.unwrap_or_default(), framing(parsed.headers)?));
            }
            Ok(httparse::Status::Partial) if !has_ended => {}
            Ok(httparse::Status::Partial) if reply.limit() > 0 => return Err(Failure::CutShort),
            _ => return Err(Failure::Garbled),
        }
    }
}

fn framing(headers: &[httparse::Header<'_>]) -> Result<Framing, Failure> {
    let value = |name| {
        let header = headers
            .iter()
            .find(|header| header.name.eq_ignore_ascii_case(name))?;
        Some(
            String::from_utf8_lossy(header.value)
                .trim()
                .to_ascii_lowercase(),
        )
    };
    if value("transfer-encoding").is_some_and(|codings| codings.ends_with("chunked")) {
        return Ok(Framing::Chunked);
    }
    match value("content-length") {
        Some(length) => length
            .parse()
            .map(Framing::Length)
            .map_err(|_| Failure::Garbled),
        None => Ok(Framing::UntilClose),
    }
}

fn skip(body: &mut impl Read, length: u64) -> Result<(), Failure> {
    let skipped = io::copy(&mut body.take(length), &mut io::sink())?;
    if skipped == length {
        Ok(())
    } else {
        Err(Failure::CutShort)
    }
}

fn skip_chunks(body: &mut impl BufRead) -> Result<(), Failure> {
    loop {
        let mut line = Vec::new();
        body.take(MAX_HEAD_BYTES).read_until(b'\n', &mut line)?;
        match httparse::parse_chunk_size(&line) {
            Ok(httparse::Status::Complete((_, 0))) => return Ok(()),
            // A CRLF follows each chunk.
            Ok(httparse::Status::Complete((_, length))) => skip(body, length.saturating_add(2))?,
            Ok(httparse::Status::Partial) => return Err(Failure::CutShort),
            Err(_) => return Err(Failure::Garbled),
        }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            ErrorKind::ConnectionRefused => Self::NotListening,
            ErrorKind::TimedOut => Self::TimedOut,
            ErrorKind::ConnectionReset => Self::CutShort,
            _ => Self::Other(error.to_string()),
        }
    }
}

/// None of the server's own text is shown.
impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotListening => write!(out, "nothing listens there"),
            Self::TimedOut => write!(out, "no whole answer came in time"),
            Self::Status(status @ 300..=399) => write!(
                out,
                "it answered {status}, a redirect, which is not followed"
            ),
            Self::Status(status) => write!(out, "it answered {status}"),
            Self::Garbled => write!(out, "its answer is not plain HTTP"),
            Self::CutShort => write!(out, "it closed the connection early"),
            Self::Endless => write!(
                out,
                "its answer is longer than {} GiB",
                MAX_BODY_BYTES >> 30
            ),
            Self::Other(cause) => write!(out, "{cause}"),
        }
    }
}

#[cfg(test)]
mod tests;
