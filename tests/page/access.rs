//! Whom the review page answers.

use std::net::TcpListener;

use super::http::Page;
use crate::world::World;

#[test]
fn only_its_own_page_with_its_token_is_answered() {
    let world = World::new();
    world.passed("w", "touch a", "--worktree");
    let (_server, url) = world.web();
    let page = Page::at(&url);
    let changes = page.ask("GET /changes?token=TOKEN&id=w", "Host: HOST", "");
    let tree = &changes.split_once("name=\"tree\" value=\"").unwrap().1[..40];
    let merge = format!("id=w&tree={tree}");

    for path in [
        "/", "/changes", "/inbox", "/lines", "/events", "/page.js", "/nowhere",
    ] {
        for query in [
            "",
            "?token=",
            "?token=TOKEN0",
            "?token=00000000000000000000000000000000",
        ] {
            assert_eq!(
                page.code(&format!("GET {path}{query}"), "Host: HOST", ""),
                403,
                "{path}{query}"
            );
        }
    }
    assert_eq!(page.code("POST /merge", "Host: HOST", &merge), 403);
    let strangers = [
        "Host: evil.example",
        "Host: 127.0.0.1.evil.example",
        "Host: evil.example@HOST",
        "Host: HOST\r\nOrigin: http://evil.example",
        "Host: HOST\r\nOrigin: http://127.0.0.1:1",
        "Host: HOST\r\nOrigin: null",
    ];
    for headers in strangers {
        assert_eq!(
            page.code("GET /?token=TOKEN", headers, ""),
            403,
            "{headers}"
        );
        assert_eq!(
            page.code("POST /merge?token=TOKEN", headers, &merge),
            403,
            "{headers}"
        );
    }
    for action in ["merge", "pick", "send", "answer"] {
        assert_eq!(
            page.code(
                &format!("GET /{action}?token=TOKEN&{merge}"),
                "Host: HOST",
                ""
            ),
            405
        );
    }
    assert!(!world.has("a"));

    assert_eq!(
        page.code(
            "POST /merge?token=TOKEN",
            "Host: HOST\r\nOrigin: http://HOST",
            &merge
        ),
        200
    );
    assert!(world.has("a"));
}

#[test]
fn it_listens_on_loopback_with_a_new_token_and_a_strict_policy() {
    let world = World::new();
    let [(_first, one), (_second, other)] = [world.web(), world.web()];
    let page = Page::at(&one);
    assert!(page.host.starts_with("127.0.0.1:") && page.token.len() == 32);
    assert_ne!(page.token, Page::at(&other).token);
    let port: u16 = page.host.rsplit(':').next().unwrap().parse().unwrap();
    // That address would be taken too, if it listened on all.
    TcpListener::bind(("127.0.0.2", port)).unwrap();

    for request in ["GET /?token=TOKEN", "GET /"] {
        let answer = page.ask(request, "Host: localhost", "");
        assert!(
            answer.contains("content-security-policy: default-src 'none'; script-src 'self';")
                && !answer.contains("unsafe-")
        );
    }
    world
        .st(&format!("web --port {port}"))
        .exits(1)
        .says("cannot listen on port");
    world
        .st("web --run nowhere")
        .exits(2)
        .says("no run named nowhere");
}

#[test]
fn looking_changes_nothing_and_bad_requests_get_a_reason() {
    let world = World::new();
    world.worker("f", "touch a", "--fan 2");
    world.st("worker wait f").ok();
    let (_server, url) = world.web();
    let page = Page::at(&url);
    let get = |path: &str| page.ask(&format!("GET {path}&token=TOKEN"), "Host: HOST", "");
    let everything = || {
        (
            world.json("status"),
            world.show("f"),
            world.json("worker fan"),
            world.git(&["for-each-ref"]),
        )
    };
    let before = everything();
    for path in [
        "/?live=1",
        "/inbox?",
        "/task?id=f",
        "/task?id=f-1",
        "/changes?id=f",
        "/changes?id=f-1&seen=x",
        "/change?id=f-1",
    ] {
        assert!(get(path).starts_with("HTTP/1.1 200"), "{path}");
    }
    assert_eq!(everything(), before);

    let unknown = get("/task?id=%3Cb%3E");
    assert!(
        unknown.starts_with("HTTP/1.1 400") && unknown.contains("&lt;b&gt;"),
        "{unknown}"
    );
    assert!(get("/changes?id=g").starts_with("HTTP/1.1 404"));
    let option = get("/lines?id=f-1&base=--output=x&tree=HEAD&path=a&old=&from=0&huge=false");
    assert!(option.contains("is not a valid"), "{option}");
}
