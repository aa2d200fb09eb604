//! A hub or a git host that refuses, stalls or sends the wrong bytes.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, mpsc};

use serde_json::json;
use sha2::{Digest, Sha256};
use tiny_http::{Method, Request};

use crate::sources::{HUB, archive, shard};
use crate::support::World;
use crate::support::http::{self, REVISION, Reply, reply};

/// A world whose hub lists one shard with its digest. `interfere` may answer a request in the hub's place.
fn world_with_hub(
    interfere: impl Fn(&Request, &[u8]) -> Option<Reply> + Send + Sync + 'static,
) -> World {
    let mut world = World::new();
    let bytes = shard("x", &world.base);
    let endpoint = http::listen(move |request, _| {
        if let Some(reply) = interfere(request, &bytes) {
            return reply;
        }
        if !is_listing(request) {
            return reply(200, bytes.clone(), &[("x-repo-commit", REVISION)]);
        }
        let listing = json!([
            {"type": "directory", "path": "py"},
            {
                "type": "file",
                "path": "py/test-0.parquet",
                "size": bytes.len(),
                "lfs": {"oid": hex::encode(Sha256::digest(&bytes))},
            },
        ]);
        reply(200, listing.to_string(), &[])
    });
    world.env = vec![("HF_ENDPOINT", endpoint)];
    world.plain_round(HUB);
    world
}

fn is_listing(request: &Request) -> bool {
    request.url().starts_with("/api/")
}

fn is_download(request: &Request) -> bool {
    *request.method() == Method::Get && !is_listing(request)
}

fn is_head(request: &Request) -> bool {
    *request.method() == Method::Head
}

/// A git host that answers every request with `status`, and the count of those requests.
fn refusing_remote(status: u16) -> (String, Arc<AtomicUsize>) {
    let requests = Arc::new(AtomicUsize::new(0));
    let counted = requests.clone();
    let url = http::listen(move |_, _| {
        counted.fetch_add(1, SeqCst);
        reply(status, "", &[("www-authenticate", "Basic realm=\"git\"")])
    });
    (format!("repos.url = \"{url}/{{name}}\"\n"), requests)
}

#[test]
fn a_remote_that_refuses_leaves_no_row_out() {
    for status in [401, 403, 429] {
        let world = World::new();
        let mut refused = world.row("refused", "");
        refused["repo"] = "acme/private".into();
        world.save_rows(&[world.row("good", ""), refused]);
        let (remote, _) = refusing_remote(status);
        world
            .plain_round(&format!(
                "{remote}repos.mirrors = {{ \"acme/app\" = \"repo\" }}"
            ))
            .run("run round.toml")
            .exits(3)
            .says("can't fetch");
        assert!(world.files_under("bundles").is_empty());
    }
}

#[test]
fn a_changed_byte_of_a_shard_is_fetched_again_or_refused() {
    let spoiling = |times: usize| {
        let downloads = AtomicUsize::new(0);
        world_with_hub(move |request, bytes| {
            if !is_download(request) || downloads.fetch_add(1, SeqCst) >= times {
                return None;
            }
            let mut changed = bytes.to_vec();
            changed[30] ^= 1;
            Some(reply(200, changed, &[]))
        })
    };
    let command = "materialize-dataset round.toml";
    spoiling(1).run(command).exits(0).says("is damaged");
    spoiling(99)
        .run(command)
        .exits(3)
        .says("keeps arriving damaged");
}

#[test]
fn the_hubs_retry_after_is_heeded_at_every_request() {
    for is_limited in [is_listing, is_head, is_download] {
        let limiting = |times: usize, seconds: &'static str| {
            let seen = AtomicUsize::new(0);
            world_with_hub(move |request, _| {
                if !is_limited(request) || seen.fetch_add(1, SeqCst) >= times {
                    return None;
                }
                Some(reply(429, "", &[("retry-after", seconds)]))
            })
        };
        let command = "materialize-dataset round.toml";
        limiting(4, "0").run(command).exits(0);
        limiting(1, "86400")
            .run(command)
            .exits(3)
            .says("a wait of 86400 s");
    }
}

#[test]
fn a_stalled_hub_times_out() {
    let (_open_until_the_end, never) = mpsc::channel::<()>();
    let never = Mutex::new(never);
    let mut world = world_with_hub(move |request, _| {
        if is_head(request) {
            let _ = never.lock().unwrap().recv();
        }
        None
    });
    world.env.push(("HF_HUB_ETAG_TIMEOUT", "1".into()));
    world
        .run("materialize-dataset round.toml")
        .exits(3)
        .says("timed out");
}

#[test]
fn offline_is_read_as_the_hubs_own_client_reads_it() {
    for (value, code) in [
        ("False", 0),
        ("no", 0),
        ("2", 0),
        ("1", 2),
        ("True", 2),
        ("on", 2),
    ] {
        let mut world = world_with_hub(|_, _| None);
        world.env.push(("HF_HUB_OFFLINE", value.into()));
        world.run("materialize-dataset round.toml").exits(code);
    }
}

#[test]
fn a_deleted_repository_comes_from_its_archive_and_offline_with_no_request() {
    let mut world = World::new();
    let (endpoint, hub) = http::hub(vec![
        ("py/test-0.parquet", shard("x", &world.base)),
        ("repos/py/acme__app.zip", archive(&world)),
    ]);
    let (remote, git_requests) = refusing_remote(401);
    let requests = || hub.requests.load(SeqCst) + git_requests.load(SeqCst);
    world.env = vec![("HF_ENDPOINT", endpoint)];
    assert_eq!(
        world.plain_round(&format!("{HUB}{remote}")).play()["rows"],
        1
    );

    let before = requests();
    world.env.push(("HF_HUB_OFFLINE", "1".into()));
    assert_eq!(world.play()["rows"], 1);
    assert_eq!(requests(), before);
}
