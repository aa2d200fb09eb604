//! Requests to the hub, with timeouts and retries.
//!
//! The `hf-hub` crate carries the bytes. Its listing drops a file's digest, its cache can keep an error page,
//! and its look-up of a commit has no timeout, so those are done here.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use futures::TryStreamExt;
use hf_hub::HFClient;
use reqwest::{Method, Response, Url, redirect};

use super::failure::Failure;
use super::is_on;
use super::listing::Listed;
use locarena_base::error::{Exit, OrRefuse, bad_input, require};
use locarena_base::http::{FIRST_WAIT, MAX_REDIRECTS, MAX_WAIT, header, next_page, with_retries};
use locarena_base::secrets;
use locarena_base::text::pattern;

const MAX_PAGES: usize = 10_000;

pub struct Client {
    id: String,
    revision: String,
    endpoint: Url,
    token: Option<String>,
    /// It follows no redirect, since a redirect may be what names the commit.
    metadata: reqwest::Client,
    content: HFClient,
}

impl Client {
    pub fn new(id: &str, revision: &str) -> Result<Client> {
        let advice = || "can't set up the hub client; check HF_ENDPOINT and HF_TOKEN";
        let endpoint =
            secrets::var("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into());
        let token = token();
        let metadata = locarena_base::http_client(&endpoint)
            .read_timeout(timeout("HF_HUB_ETAG_TIMEOUT", 10))
            .redirect(redirect::Policy::none())
            .build()?;
        let http = locarena_base::http_client(&endpoint)
            .read_timeout(timeout("HF_HUB_DOWNLOAD_TIMEOUT", 20))
            .build()?;
        // Its own retries ignore `Retry-After`.
        let mut content = HFClient::builder()
            .endpoint(&endpoint)
            .client(http)
            .retry_max_attempts(0);
        if let Some(token) = &token {
            content = content.token(token);
        }
        Ok(Client {
            id: id.to_string(),
            revision: revision.to_string(),
            endpoint: Url::parse(&endpoint).or_refuse(advice)?,
            token,
            metadata,
            content: content.build().or_refuse(advice)?,
        })
    }

    /// Every file of the dataset.
    pub async fn list(&self) -> Result<Vec<Listed>> {
        let mut url = self.url(&["api", "datasets"], "tree", &[]);
        url.set_query(Some("recursive=true"));
        let mut files = Vec::new();
        for _ in 0..MAX_PAGES {
            let (entries, next) = self.patiently(|| self.page(&url)).await?;
            files.extend(entries.into_iter().filter(|entry| entry.kind == "file"));
            if let Some(next) = next {
                url = next;
                continue;
            }
            // These paths are joined onto the cache's folder.
            require!(
                !files.iter().any(Listed::leads_outside),
                "the hub listed a path outside {}",
                self.id
            );
            return Ok(files);
        }
        Err(self.incomplete("its listing has no end"))
    }

    /// The entries at `url`, and the address of those that follow.
    async fn page(&self, url: &Url) -> Result<(Vec<Listed>, Option<Url>), Failure> {
        let response = self.send(Method::GET, url).await?;
        let next = next_page(&response);
        Ok((response.json().await?, next))
    }

    /// The commit that the revision stands for when `path` is asked for.
    pub async fn commit_of(&self, path: &str) -> Result<String> {
        let parts: Vec<&str> = path.split('/').collect();
        let url = self.url(&["datasets"], "resolve", &parts);
        let response = self.patiently(|| self.send(Method::HEAD, &url)).await?;
        let commit = header(&response, "x-repo-commit").unwrap_or_default();
        // It names a folder.
        if !pattern!("^[0-9A-Za-z]{1,64}$").is_match(commit) {
            return Err(self.incomplete("its reply names no commit"));
        }
        Ok(commit.to_string())
    }

    pub async fn download(&self, path: &str, target: &Path) -> Result<()> {
        self.patiently(|| self.download_once(path, target)).await
    }

    async fn download_once(&self, path: &str, target: &Path) -> Result<(), Failure> {
        let (owner, name) = hf_hub::split_id(&self.id);
        let dataset = self.content.dataset(owner, name);
        let (_, mut chunks) = dataset
            .download_file_stream()
            .filename(path)
            .revision(self.revision.clone())
            .send()
            .await?;
        let mut file = std::fs::File::create(target).map_err(Failure::Disk)?;
        while let Some(chunk) = chunks.try_next().await? {
            file.write_all(&chunk).map_err(Failure::Disk)?;
        }
        Ok(())
    }

    fn url(&self, before_id: &[&str], action: &str, path: &[&str]) -> Url {
        let mut url = self.endpoint.clone();
        if let Ok(mut parts) = url.path_segments_mut() {
            parts
                .pop_if_empty()
                .extend(before_id)
                .extend(self.id.split('/'))
                .extend([action, &self.revision])
                .extend(path);
        }
        url
    }

    /// What was renamed leads to another address on the hub. No other host is asked, or gets the token.
    async fn send(&self, method: Method, url: &Url) -> Result<Response, Failure> {
        let mut url = url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let mut request = self.metadata.request(method.clone(), url.clone());
            if let Some(token) = &self.token
                && url.origin() == self.endpoint.origin()
            {
                request = request.bearer_auth(token);
            }
            let response = Failure::check(request.send().await?)?;
            let is_last = !response.status().is_redirection()
                || (method == Method::HEAD && header(&response, "x-repo-commit").is_some());
            match header(&response, "location").and_then(|next| url.join(next).ok()) {
                Some(next) if !is_last && next.origin() == url.origin() => url = next,
                _ => return Ok(response),
            }
        }
        Err(Failure::Lasting("its redirects have no end".into()))
    }

    /// Repeats `request` while it fails for a passing reason, and waits as long as the hub asks.
    async fn patiently<T, F>(&self, request: impl Fn() -> F) -> Result<T>
    where
        F: Future<Output = Result<T, Failure>>,
    {
        let wait_after = |failure: &Failure, usual: Duration| match failure {
            Failure::Stalled if usual == FIRST_WAIT => Some(usual),
            Failure::Passing { wait, .. } => wait.or(Some(usual)),
            _ => None,
        };
        let result = with_retries(request, wait_after).await;
        result.map_err(|failure| self.explain(failure))
    }

    fn explain(&self, failure: Failure) -> anyhow::Error {
        let id = &self.id;
        match failure {
            Failure::Refused => bad_input(format!(
                "the hub refused access to {id}; check its name, and set HF_TOKEN if it is private or gated"
            )),
            Failure::Missing => bad_input(format!(
                "the hub has no dataset {id} at `{}`; check `hub` and `revision`",
                self.revision
            )),
            Failure::Stalled => self.incomplete("the request timed out"),
            Failure::Passing {
                wait: Some(wait), ..
            } if wait > MAX_WAIT => {
                self.incomplete(&format!("it asks for a wait of {} s", wait.as_secs()))
            }
            Failure::Passing { cause, .. } | Failure::Lasting(cause) => self.incomplete(&cause),
            Failure::Disk(error) => {
                anyhow::Error::from(error).context(format!("can't save {id} in the cache"))
            }
        }
    }

    fn incomplete(&self, cause: &str) -> anyhow::Error {
        Exit::Incomplete.because(format!(
            "can't get {} from the hub: {cause}; check the network, and run again",
            self.id
        ))
    }
}

fn timeout(variable: &str, default_seconds: u64) -> Duration {
    let seconds = secrets::var(variable).and_then(|value| value.parse().ok());
    Duration::from_secs(seconds.unwrap_or(default_seconds))
}

/// `HF_TOKEN`, or else the token that `hf auth login` saved.
fn token() -> Option<String> {
    if let Some(token) = secrets::secret("HF_TOKEN") {
        return Some(token);
    }
    if is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN") {
        return None;
    }
    let path = match secrets::var("HF_TOKEN_PATH") {
        Some(path) => PathBuf::from(path),
        None => hf_hub::hf_home().join("token"),
    };
    let saved = std::fs::read_to_string(path).ok()?;
    let token = saved.trim();
    if token.is_empty() {
        return None;
    }
    secrets::hide(token);
    Some(token.to_string())
}
