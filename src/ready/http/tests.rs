use super::{Failure, Until, read_reply};
use proptest::prelude::*;
use std::io::{BufReader, Read, repeat};

fn read(reply: &str) -> Result<(), Failure> {
    read_reply(&mut reply.as_bytes(), Until::End)
}

#[test]
fn replies_are_judged_by_status_and_framing() {
    for (reply, expected) in [
        ("HTTP/1.0 200 OK\n\nuntil the end", Ok(())),
        (
            "HTTP/1.1 103 Hints\r\n\r\nHTTP/1.1 201\r\nContent-Length: 0\r\n\r\n",
            Ok(()),
        ),
        (
            "HTTP/1.1 204 No Content\r\nContent-Length: 5\r\n\r\n",
            Ok(()),
        ),
        (
            "HTTP/1.1 302 Found\r\nLocation: /\r\n\r\n",
            Err(Failure::Status(302)),
        ),
        ("HTTP/1.1 101 Switching\r\n\r\n", Err(Failure::Status(101))),
        (
            "HTTP/1.1 200 OK\r\nContent-Length: many\r\n\r\n",
            Err(Failure::Garbled),
        ),
        ("SSH-2.0-OpenSSH\r\n", Err(Failure::Garbled)),
        ("", Err(Failure::CutShort)),
    ] {
        assert_eq!(read(reply), expected, "{reply:?}");
    }
}

#[test]
fn an_endless_head_is_given_up() {
    let endless = "HTTP/1.1 200 OK\r\nName: ".as_bytes().chain(repeat(b'a'));
    assert_eq!(
        read_reply(&mut BufReader::new(endless), Until::Status),
        Err(Failure::Garbled)
    );
}

proptest! {
    #![proptest_config(crate::base::property_config())]

    #[test]
    fn a_whole_reply_passes_and_no_part_of_it_does(
        pieces in proptest::collection::vec("[a-z0\r\n]{1,20}", 1..4),
        is_chunked: bool,
        cut: proptest::sample::Index,
    ) {
        let mut reply = String::from("HTTP/1.1 200 OK\r\n");
        if is_chunked {
            reply += "Transfer-Encoding: Chunked\r\n\r\n";
            reply.extend(pieces.iter().map(|piece| format!("{:x}\r\n{piece}\r\n", piece.len())));
            reply += "0\r\n";
        } else {
            reply += &format!("content-length: {}\r\n\r\n{}", pieces.concat().len(), pieces.concat());
        }
        prop_assert_eq!(read(&reply), Ok(()));
        prop_assert_eq!(read(&reply[..cut.index(reply.len())]), Err(Failure::CutShort));
    }
}
