//! Loopback stand-ins for the hub and for a git host.

use std::io::{Cursor, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use parquet::data_type::{ByteArray, ByteArrayType};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tiny_http::{Header, Request, Response};

pub type Reply = Response<Cursor<Vec<u8>>>;

pub fn reply(status: u16, body: impl Into<Vec<u8>>, headers: &[(&str, &str)]) -> Reply {
    let response = Response::from_data(body)
        .with_status_code(status)
        .with_chunked_threshold(usize::MAX);
    headers.iter().fold(response, |response, (name, value)| {
        response.with_header(Header::from_bytes(*name, *value).unwrap())
    })
}

pub fn header(request: &Request, name: &'static str) -> String {
    request
        .headers()
        .iter()
        .find(|header| header.field.equiv(name))
        .map(|header| header.value.to_string())
        .unwrap_or_default()
}

/// Serves each request on its own thread for as long as the tests run, and gives the address.
pub fn listen(handle: impl Fn(&Request, Vec<u8>) -> Reply + Send + Sync + 'static) -> String {
    let (server, handle) = (
        tiny_http::Server::http("127.0.0.1:0").unwrap(),
        Arc::new(handle),
    );
    let url = format!("http://{}", server.server_addr());
    std::thread::spawn(move || {
        while let Ok(received) = server.recv_timeout(Duration::from_millis(300)) {
            // tiny_http can leave one of several new connections queued until another one closes.
            let Some(mut request) = received else {
                drop(TcpStream::connect(server.server_addr().to_string()));
                continue;
            };
            let handle = handle.clone();
            std::thread::spawn(move || {
                let mut body = Vec::new();
                request.as_reader().read_to_end(&mut body)?;
                let response = handle(&request, body);
                request.respond(response)
            });
        }
    });
    url
}

/// Git's smart HTTP for `acme/app` alone.
pub fn git_host(repository: PathBuf) -> String {
    listen(move |request, body| {
        if !request.url().starts_with("/acme/app.git/") {
            return reply(404, "", &[]);
        }
        let advertises = request.url().contains("info/refs");
        let mut git = Command::new("git");
        git.args([
            "-c",
            "uploadpack.allowAnySHA1InWant=true",
            "upload-pack",
            "--stateless-rpc",
        ])
        .args(advertises.then_some("--advertise-refs"));
        git.arg(&repository)
            .env("GIT_PROTOCOL", header(request, "git-protocol"));
        let mut git = git
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        git.stdin.take().unwrap().write_all(&body).unwrap();
        let kind = format!(
            "application/x-git-upload-pack-{}",
            if advertises {
                "advertisement"
            } else {
                "result"
            }
        );
        reply(
            200,
            git.wait_with_output().unwrap().stdout,
            &[("content-type", &kind)],
        )
    })
}

pub const REVISION: &str = "f2bb26a1c3320ccc1d7b02d2630077ff327a80f6";

#[derive(Default)]
pub struct Hub {
    /// So many downloads get an error page in place of the file.
    pub spoil: AtomicUsize,
    pub requests: AtomicUsize,
    pub authorization: Mutex<String>,
}

/// The dataset `acme/bugs`, listed one file to a page.
pub fn hub(files: Vec<(&'static str, Vec<u8>)>) -> (String, Arc<Hub>) {
    let state = Arc::new(Hub::default());
    let hub = state.clone();
    let url = listen(move |request, _| {
        hub.requests.fetch_add(1, Ordering::SeqCst);
        *hub.authorization.lock().unwrap() = header(request, "authorization");
        if request.url().starts_with("/api/datasets/acme/bugs/tree/") {
            let page: usize = request
                .url()
                .split("page=")
                .nth(1)
                .map_or(0, |page| page.parse().unwrap());
            let next = format!(
                "<http://{}/api/datasets/acme/bugs/tree/main?page={}>; rel=\"next\"",
                header(request, "host"),
                page + 1
            );
            let entry = json!([{"type": "file", "oid": "0", "path": files[page].0, "size": files[page].1.len()}]);
            return reply(
                200,
                entry.to_string(),
                &[("link", if page + 1 < files.len() { &next } else { "" })],
            );
        }
        let Some((_, bytes)) = files.iter().find(|(path, _)| request.url().ends_with(path)) else {
            return reply(404, "{}", &[("x-error-code", "RepoNotFound")]);
        };
        if *request.method() == tiny_http::Method::Get
            && hub
                .spoil
                .fetch_update(Ordering::SeqCst, Ordering::SeqCst, |left| {
                    left.checked_sub(1)
                })
                .is_ok()
        {
            return reply(200, "<html>try later</html>", &[]);
        }
        reply(
            200,
            bytes.clone(),
            &[
                ("x-repo-commit", REVISION),
                (
                    "etag",
                    &format!("\"{}\"", hex::encode(Sha256::digest(bytes))),
                ),
            ],
        )
    });
    (url, state)
}

/// A Parquet file of rows whose fields are all text.
pub fn parquet(rows: &[Value]) -> Vec<u8> {
    let names: Vec<&String> = rows[0].as_object().unwrap().keys().collect();
    let schema = format!(
        "message rows {{ {} }}",
        names
            .iter()
            .map(|name| format!("required binary {name} (UTF8); "))
            .collect::<String>()
    );
    let schema = Arc::new(parquet::schema::parser::parse_message_type(&schema).unwrap());
    let mut writer =
        parquet::file::writer::SerializedFileWriter::new(Vec::new(), schema, Default::default())
            .unwrap();
    let mut group = writer.next_row_group().unwrap();
    for name in names {
        let values: Vec<ByteArray> = rows
            .iter()
            .map(|row| row[name].as_str().unwrap().into())
            .collect();
        let mut column = group.next_column().unwrap().unwrap();
        column
            .typed::<ByteArrayType>()
            .write_batch(&values, None, None)
            .unwrap();
        column.close().unwrap();
    }
    group.close().unwrap();
    writer.into_inner().unwrap()
}
