//! The MCP handshake, over stdio or streamable HTTP.

// Roots are deprecated in the protocol, and servers in use still wait for them.
#![allow(deprecated)]

use std::collections::HashMap;
use std::time::Duration;

use reqwest::header::{HeaderName, HeaderValue};
use rmcp::model::{
    ClientCapabilities, ClientConfig, Implementation, ListRootsResult, ProtocolVersion, Root,
};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RequestContext, RunningService,
};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{ClientHandler, ErrorData, RoleClient};

use super::StartFailure;
use super::launcher::Launcher;
use super::process::{self, Process, Streams};
use crate::config::Contestant;
use crate::record::Cause;
use crate::support::{self, secrets};

pub type Client = RunningService<RoleClient, Handler>;

/// How a handshake went; none if the process ended first.
type Greeting = Option<Result<Client, ClientInitializeError>>;

#[derive(Clone)]
pub struct Handler {
    root: String,
}

impl ClientHandler for Handler {
    fn get_info(&self) -> ClientConfig {
        let capabilities = ClientCapabilities::builder().enable_roots().build();
        ClientConfig::new(
            capabilities,
            Implementation::new("locarena", env!("CARGO_PKG_VERSION")),
        )
        .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }

    async fn list_roots(
        &self,
        _: RequestContext<RoleClient>,
    ) -> Result<ListRootsResult, ErrorData> {
        Ok(ListRootsResult::new(vec![Root::new(self.root.clone())]))
    }
}

/// Tries `initialize` first, since some older servers die of `server/discover`, and only then the newer way.
pub async fn connect(
    launcher: &Launcher<'_>,
    contestant: &Contestant,
    process: &mut Option<Process>,
) -> Result<Client, StartFailure> {
    let root = reqwest::Url::from_file_path(&launcher.folder.repo)
        .map(String::from)
        .unwrap_or_default();
    let discover = ClientLifecycleMode::Discover {
        preferred_versions: vec![ProtocolVersion::LATEST],
    };
    let mut refusals = Vec::new();
    for mode in [ClientLifecycleMode::Initialize, discover] {
        let handler = Handler { root: root.clone() };
        let greeting = match &contestant.url {
            Some(url) => {
                let url = launcher.variables.fill(url);
                over_http(handler, mode, &url, launcher, contestant, process).await?
            }
            None => over_stdio(handler, mode, launcher, contestant, process).await?,
        };
        let error = match greeting {
            Some(Ok(client)) => return Ok(client),
            Some(Err(error)) => error,
            None => return Err(exited(process)),
        };
        let is_refusal =
            contestant.url.is_some() || matches!(error, ClientInitializeError::JsonRpcError(_));
        if is_refusal {
            refusals.push(error.to_string());
        } else if process::survives(process, process::GRACE).await {
            return Err(start_failed(format!("the handshake failed: {error}")));
        } else {
            return Err(exited(process));
        }
    }
    let first_refusal = &refusals[0];
    Err(start_failed(format!(
        "the handshake failed: {first_refusal}"
    )))
}

fn start_failed(detail: impl ToString) -> StartFailure {
    StartFailure::new(Cause::StartFailed, detail)
}

fn exited(process: &mut Option<Process>) -> StartFailure {
    let status = process.as_mut().map(Process::status).unwrap_or_default();
    let detail = format!("it ended before the handshake ({status})");
    StartFailure::new(Cause::StartExited, detail)
}

async fn over_stdio(
    handler: Handler,
    mode: ClientLifecycleMode,
    launcher: &Launcher<'_>,
    contestant: &Contestant,
    process: &mut Option<Process>,
) -> Result<Greeting, StartFailure> {
    let spawned = launcher.spawn(&contestant.command_line(), Streams::Protocol)?;
    let pipes = process.insert(spawned).pipes()?;
    let handshake = handler.serve_with_lifecycle(pipes, mode);
    Ok(process::unless_it_dies(process, handshake).await)
}

async fn over_http(
    handler: Handler,
    mode: ClientLifecycleMode,
    url: &str,
    launcher: &Launcher<'_>,
    contestant: &Contestant,
    process: &mut Option<Process>,
) -> Result<Greeting, StartFailure> {
    if !contestant.command.is_empty() && process.is_none() {
        *process = Some(launcher.spawn(&contestant.command_line(), Streams::Logged)?);
        let address = socket_address(url)?;
        let listening = process::unless_it_dies(process, wait_until_listening(&address)).await;
        if listening.is_none() {
            return Ok(None);
        }
    }
    let headers = secret_headers(contestant)?;
    // A redirect would carry the secret headers to another host.
    let http = support::http_client(url)
        .redirect(reqwest::redirect::Policy::none())
        .build()
        .map_err(start_failed)?;
    let config = StreamableHttpClientTransportConfig::with_uri(url).custom_headers(headers);
    let transport = StreamableHttpClientTransport::with_client(http, config);
    let handshake = handler.serve_with_lifecycle(transport, mode);
    Ok(process::unless_it_dies(process, handshake).await)
}

fn socket_address(url: &str) -> Result<String, StartFailure> {
    let url = reqwest::Url::parse(url).map_err(start_failed)?;
    let host = url.host_str().unwrap_or_default();
    let port = url.port_or_known_default().unwrap_or(80);
    Ok(format!("{host}:{port}"))
}

async fn wait_until_listening(address: &str) {
    while tokio::net::TcpStream::connect(address).await.is_err() {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

fn secret_headers(
    contestant: &Contestant,
) -> Result<HashMap<HeaderName, HeaderValue>, StartFailure> {
    let mut headers = HashMap::new();
    for (header, variable) in &contestant.headers_env {
        let secret = secrets::secret(variable).unwrap_or_default();
        let mut value = HeaderValue::try_from(secret).map_err(start_failed)?;
        value.set_sensitive(true);
        let name = HeaderName::try_from(header).map_err(start_failed)?;
        headers.insert(name, value);
    }
    Ok(headers)
}
