//! The scripted model, spoken to directly.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};
use st_test_support::{Hold, Model, Turn, Usage};

fn post(model: &Model, path: &str, body: Value) -> (u16, Value) {
    let mut stream = TcpStream::connect(model.url().trim_start_matches("http://")).unwrap();
    let body = body.to_string();
    write!(
        stream,
        "POST {path} HTTP/1.1\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    )
    .unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    let (head, body) = response.split_once("\r\n\r\n").unwrap();
    (
        head.split(' ').nth(1).unwrap().parse().unwrap(),
        serde_json::from_str(body).unwrap(),
    )
}

fn user(text: &str) -> Value {
    json!({"role": "user", "content": text})
}

#[test]
fn each_api_answers_without_streaming() {
    let model = Model::start();
    model.script(
        "default",
        [Turn::say("hi").usage(Usage {
            input: 5,
            output: 2,
            cached: 30,
        })],
    );

    let (_, reply) = post(
        &model,
        "/v1/messages?beta=true",
        json!({"messages": [user("?")]}),
    );
    assert_eq!(reply["content"][0]["text"], "hi");
    assert_eq!(reply["usage"]["input_tokens"], 5);
    let (_, reply) = post(&model, "/v1/responses", json!({"input": "?"}));
    assert_eq!(reply["output"][0]["content"][0]["text"], "hi");
    assert_eq!(reply["usage"]["input_tokens"], 35);
    let (_, reply) = post(
        &model,
        "/v1/chat/completions",
        json!({"messages": [user("?")]}),
    );
    assert_eq!(reply["choices"][0]["message"]["content"], "hi");
    assert_eq!(reply["usage"]["total_tokens"], 37);
}

#[test]
fn the_last_marker_and_the_replies_since_pick_the_turn() {
    let model = Model::start();
    let marker = model.script("b", [Turn::say("first"), Turn::error(429, "slow down")]);
    let said = json!({"role": "assistant", "content": "…"});
    let messages = json!([
        user("[[script:a]]"),
        said,
        user(&marker),
        said,
        user("go on")
    ]);

    let (status, reply) = post(&model, "/v1/messages", json!({"messages": messages}));
    assert_eq!(
        (status, &reply["error"]["message"]),
        (429, &json!("slow down"))
    );
    let (status, reply) = post(
        &model,
        "/v1/messages",
        json!({"messages": [user("[[script:a]]")]}),
    );
    assert_eq!(status, 400);
    assert_eq!(
        reply["error"]["message"],
        "scripted model: no script named a"
    );
}

#[test]
fn a_held_turn_waits_for_its_release_and_blocks_no_other() {
    let (model, hold) = (Model::start(), Hold::new());
    let slow = model.script("slow", [Turn::say("late").held(&hold)]);
    let ask = |marker: &str| {
        post(&model, "/v1/messages", json!({"messages": [user(marker)]})).1["content"][0]["text"]
            .clone()
    };
    std::thread::scope(|scope| {
        let held = scope.spawn(|| ask(&slow));
        hold.wait_until_reached();
        let answer = ask(&model.script("quick", [Turn::say("early")]));
        let was_held = !held.is_finished();
        hold.release();
        assert!(was_held);
        assert_eq!([answer, held.join().unwrap()], ["early", "late"]);
    });
}
