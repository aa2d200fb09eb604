//! Loopback stand-ins for the hub and for a git host.

use std::io::{Cursor, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use parquet::data_type::{ByteArray, ByteArrayType};
use parquet::file::properties::WriterProperties;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tiny_http::{Header, Request, Response};

pub type Reply = Response<Cursor<Vec<u8>>>;

pub fn reply(status: u16, body: impl Into<Vec<u8>>, headers: &[(&str, &str)]) -> Reply {
    let mut response = Response::from_data(body)
        .with_status_code(status)
        .with_chunked_threshold(usize::MAX);
    for (name, value) in headers {
        response.add_header(Header::from_bytes(*name, *value).unwrap());
    }
    response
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
    let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
    let handle = Arc::new(handle);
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
        ]);
        if advertises {
            git.arg("--advertise-refs");
        }
        git.arg(&repository)
            .env("GIT_PROTOCOL", header(request, "git-protocol"));
        let mut git = git
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        git.stdin.take().unwrap().write_all(&body).unwrap();
        let output = git.wait_with_output().unwrap();
        let content_type = if advertises {
            "application/x-git-upload-pack-advertisement"
        } else {
            "application/x-git-upload-pack-result"
        };
        reply(200, output.stdout, &[("content-type", content_type)])
    })
}

pub const REVISION: &str = "f2bb26a1c3320ccc1d7b02d2630077ff327a80f6";

#[derive(Default)]
pub struct Hub {
    /// So many downloads get an error page in place of the file.
    pub spoil: AtomicUsize,
    /// It sends each file from another address of its own, as a mirror does.
    pub redirects: std::sync::atomic::AtomicBool,
    pub requests: AtomicUsize,
    pub authorization: Mutex<String>,
}

impl Hub {
    /// Counts one download against `spoil`, and says whether it is to be spoiled.
    fn take_spoiled(&self) -> bool {
        let count_down = |left: usize| left.checked_sub(1);
        self.spoil
            .fetch_update(Ordering::SeqCst, Ordering::SeqCst, count_down)
            .is_ok()
    }
}

fn listing_page(request: &Request, files: &[(&str, Vec<u8>)]) -> Reply {
    let page: usize = match request.url().split("page=").nth(1) {
        Some(number) => number.parse().unwrap(),
        None => 0,
    };
    let next_page = page + 1;
    let link = if next_page < files.len() {
        let host = header(request, "host");
        let path = request.url().split('?').next().unwrap();
        format!("<http://{host}{path}?page={next_page}>; rel=\"next\"")
    } else {
        String::new()
    };
    let (path, bytes) = &files[page];
    let entries = json!([{"type": "file", "oid": "0", "path": path, "size": bytes.len()}]);
    reply(200, entries.to_string(), &[("link", &link)])
}

/// The dataset `acme/bugs`, listed one file to a page.
pub fn hub(files: Vec<(&'static str, Vec<u8>)>) -> (String, Arc<Hub>) {
    hub_of("acme/bugs", files)
}

pub fn hub_of(id: &'static str, files: Vec<(&'static str, Vec<u8>)>) -> (String, Arc<Hub>) {
    let state = Arc::new(Hub::default());
    let hub = state.clone();
    let url = listen(move |request, _| {
        hub.requests.fetch_add(1, Ordering::SeqCst);
        *hub.authorization.lock().unwrap() = header(request, "authorization");
        if request
            .url()
            .starts_with(&format!("/api/datasets/{id}/tree/"))
        {
            return listing_page(request, &files);
        }
        let Some((_, bytes)) = files.iter().find(|(path, _)| request.url().ends_with(path)) else {
            return reply(404, "{}", &[("x-error-code", "RepoNotFound")]);
        };
        let is_download = *request.method() == tiny_http::Method::Get;
        if is_download && hub.take_spoiled() {
            return reply(200, "<html>try later</html>", &[]);
        }
        let etag = format!("\"{}\"", hex::encode(Sha256::digest(bytes)));
        if request.url().starts_with("/blobs/") {
            return reply(200, bytes.clone(), &[]);
        }
        if hub.redirects.load(Ordering::SeqCst) {
            let location = format!("/blobs{}", request.url());
            let headers = [
                ("x-repo-commit", REVISION),
                ("x-linked-etag", &etag),
                ("location", &location),
            ];
            return reply(302, "", &headers);
        }
        let headers = [("x-repo-commit", REVISION), ("etag", &etag)];
        reply(200, bytes.clone(), &headers)
    });
    (url, state)
}

/// A Parquet file of rows whose fields are all text.
pub fn parquet(rows: &[Value]) -> Vec<u8> {
    parquet_with(rows, WriterProperties::default())
}

pub fn parquet_with(rows: &[Value], properties: WriterProperties) -> Vec<u8> {
    let names: Vec<&String> = rows[0].as_object().unwrap().keys().collect();
    let fields: String = names
        .iter()
        .map(|name| format!("required binary {name} (UTF8); "))
        .collect();
    let schema = format!("message rows {{ {fields} }}");
    let schema = Arc::new(parquet::schema::parser::parse_message_type(&schema).unwrap());
    let mut writer =
        parquet::file::writer::SerializedFileWriter::new(Vec::new(), schema, Arc::new(properties))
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
