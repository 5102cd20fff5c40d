use super::{LoopbackUrl, Request, split_requests};
use crate::base::word::Word;
use proptest::prelude::*;

#[test]
fn urls_are_read_as_people_type_them() {
    for (typed, address, target) in [
        ("http://localhost", "127.0.0.1:80", "/"),
        ("HTTP://LocalHost:8000?a=b#part", "127.0.0.1:8000", "/?a=b"),
        (
            "http://127.8.9.1:1/Grüße",
            "127.8.9.1:1",
            "/Gr%C3%BC%C3%9Fe",
        ),
        ("http://[::1]/a%20b", "[::1]:80", "/a%20b"),
        ("http://[::1]:65535/", "[::1]:65535", "/"),
    ] {
        let url = LoopbackUrl::parse(typed).unwrap();
        assert_eq!(
            (url.addresses()[0].to_string().as_str(), url.target()),
            (address, target)
        );
    }
}

#[test]
fn every_other_url_is_refused_with_its_cause() {
    for (typed, cause) in [
        ("https://localhost/", "plain HTTP"),
        ("localhost:8000/health", "plain HTTP"),
        ("http://0.0.0.0:8000/", "loopback"),
        ("http://server:8000/", "loopback"),
        ("http://localhost.example/", "loopback"),
        ("http://127.0.0.1.example/", "loopback"),
        ("http://0177.0.0.1/", "loopback"),
        ("http://[::ffff:192.0.2.1]/", "loopback"),
        ("http:///health", "loopback"),
        ("http://localhost@example/", "password"),
        ("http://localhost:0/", "port"),
        ("http://localhost:65536/", "port"),
        ("http://localhost:$PORT/", "no shell"),
        ("http://localhost/a\r\nHost: b", "%20"),
    ] {
        let error = LoopbackUrl::parse(typed).unwrap_err();
        assert!(error.contains(cause), "{typed}: {error}");
    }
}

#[test]
fn a_request_has_a_method_a_url_and_a_file() {
    for (typed, method, body) in [
        ("http://localhost/a", "GET", None),
        ("post  http://localhost/a", "POST", None),
        ("http://localhost/a @/b.json", "POST", Some("/b.json")),
        (
            "PUT\t'http://localhost/a' \"/my files/b.wav\"",
            "PUT",
            Some("/my files/b.wav"),
        ),
    ] {
        let request = Request::parse(typed).unwrap();
        assert_eq!((request.method, request.url.target()), (method, "/a"));
        assert_eq!(request.body, body.map(Into::into));
    }
    for (typed, cause) in [
        ("FETCH http://localhost/", "GET, HEAD"),
        ("POST http://localhost/ {\"a\": 1}", "in a file"),
        ("http://localhost/a http://localhost/b", "one request"),
        ("POST", "plain HTTP"),
    ] {
        assert!(
            Request::parse(typed).unwrap_err().contains(cause),
            "{typed}"
        );
    }
}

#[test]
fn a_comma_in_a_url_does_not_split_the_list() {
    let list = "http://localhost/?a=1,2&b=http://c, POST http://localhost/ /d.json,";
    assert_eq!(
        split_requests(list),
        [
            "http://localhost/?a=1,2&b=http://c",
            " POST http://localhost/ /d.json"
        ]
    );
}

proptest! {
    #![proptest_config(crate::base::property_config())]

    #[test]
    fn what_is_taken_is_on_loopback_and_fits_in_one_header_line(
        typed in "http://(localhost|127\\.0\\.0\\.1|\\[::1\\]|192\\.0\\.2\\.1)([:@/?#.\\\\]([0-9]{1,3}|localhost|\\PC{0,3}|\r\n)){0,3}",
    ) {
        if let Ok(url) = LoopbackUrl::parse(&typed) {
            prop_assert!(!typed.starts_with("http://192"));
            prop_assert!(url.addresses().iter().all(|address| address.ip().is_loopback()));
            let sent = format!("{}{}", url.authority(), url.target());
            prop_assert!(sent.bytes().all(|byte| byte.is_ascii_graphic()));
        }
    }
}
