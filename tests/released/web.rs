//! The released routes of the review page, with their parameters.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use crate::world::World;

#[test]
fn every_route_takes_its_parameters() {
    let world = World::new();
    let human = r#"gate "signed" type="human" { reviewer "person/user" }"#;
    world.gated("true", human, "--worktree");
    let question = world.item("gate")["id"].as_str().unwrap().to_owned();
    world.passed("one", "echo one >one", "--worktree --gate true");
    world.passed("f", "echo f >f", "--fan 2 --gate true");
    let tree_of = |id| {
        world.show(id)["gates"][0]["tree"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let (tree, base) = (tree_of("one"), world.git(&["rev-parse", "HEAD"]));
    let file = format!("id=one&base={base}&tree={tree}&path=one&old=&from=0&huge=false");
    let (_server, url) = world.web();
    let (host, token) = url["http://".len()..].split_once("/?").unwrap();

    for (route, parameters) in [
        ("GET /", ""),
        ("GET /", "live=1"),
        ("GET /task", "id=one"),
        ("GET /changes", &format!("id=one&seen={tree}")),
        ("GET /change", "id=one"),
        ("GET /lines", &file),
        ("GET /inbox", ""),
        ("GET /events", ""),
        ("GET /page.css", ""),
        ("GET /page.js", ""),
        ("GET /icon.svg", ""),
        (
            "POST /answer",
            &format!("id={question}&reviewer=person/user&answer=approve&reason="),
        ),
        ("POST /merge", &format!("id=one&tree={tree}")),
        ("POST /pick", &format!("id=f-1&tree={}", tree_of("f-1"))),
        ("POST /send", "id=one&text=true"),
    ] {
        let is_form = route.starts_with("POST");
        let (query, form) = if is_form {
            ("", parameters)
        } else {
            (parameters, "")
        };
        let request = format!(
            "{route}?{token}&{query} HTTP/1.1\r\nHost: {host}\r\nContent-Length: {}\r\n\
             Content-Type: application/x-www-form-urlencoded\r\n\r\n{form}",
            form.len()
        );
        let mut stream = TcpStream::connect(host).unwrap();
        stream.write_all(request.as_bytes()).unwrap();
        let status = BufReader::new(stream).lines().next().unwrap().unwrap();
        assert_eq!(status, "HTTP/1.1 200 OK", "{route} {parameters}");
    }
    assert!(world.has("one") && world.has("f"));
}
