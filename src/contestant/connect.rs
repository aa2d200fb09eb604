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
use super::process::{self, Launcher, Process};
use crate::config::Contestant;
use crate::record::Cause;
use crate::support::{self, secrets};

pub type Client = RunningService<RoleClient, Handler>;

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
        let greeted = match &contestant.url {
            Some(url) => {
                over_http(
                    handler,
                    mode,
                    &launcher.variables.fill(url),
                    launcher,
                    contestant,
                    process,
                )
                .await?
            }
            None => {
                let pipes = process
                    .insert(launcher.spawn(&contestant.command_line(), true)?)
                    .pipes()?;
                process::unless_it_dies(process, handler.serve_with_lifecycle(pipes, mode)).await
            }
        };
        match greeted {
            Some(Ok(client)) => return Ok(client),
            Some(Err(error))
                if contestant.url.is_some()
                    || matches!(error, ClientInitializeError::JsonRpcError(_)) =>
            {
                refusals.push(error.to_string())
            }
            Some(Err(error))
                if process::unless_it_dies(process, tokio::time::sleep(process::GRACE))
                    .await
                    .is_some() =>
            {
                return Err(StartFailure::new(
                    Cause::StartFailed,
                    format!("the handshake failed: {error}"),
                ));
            }
            _ => return Err(exited(process)),
        }
    }
    Err(StartFailure::new(
        Cause::StartFailed,
        format!("the handshake failed: {}", refusals[0]),
    ))
}

fn exited(process: &mut Option<Process>) -> StartFailure {
    StartFailure::new(
        Cause::StartExited,
        format!(
            "it ended before the handshake ({})",
            process.as_mut().map(Process::status).unwrap_or_default()
        ),
    )
}

async fn over_http(
    handler: Handler,
    mode: ClientLifecycleMode,
    url: &str,
    launcher: &Launcher<'_>,
    contestant: &Contestant,
    process: &mut Option<Process>,
) -> Result<Option<Result<Client, ClientInitializeError>>, StartFailure> {
    let failed = |error: &dyn std::fmt::Display| StartFailure::new(Cause::StartFailed, error);
    if !contestant.command.is_empty() && process.is_none() {
        *process = Some(launcher.spawn(&contestant.command_line(), false)?);
        let address = reqwest::Url::parse(url).map_err(|error| failed(&error))?;
        let address = format!(
            "{}:{}",
            address.host_str().unwrap_or_default(),
            address.port_or_known_default().unwrap_or(80)
        );
        let listening = async {
            while tokio::net::TcpStream::connect(&address).await.is_err() {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        };
        if process::unless_it_dies(process, listening).await.is_none() {
            return Ok(None);
        }
    }
    let mut headers = HashMap::new();
    for (header, variable) in &contestant.headers_env {
        let mut value = HeaderValue::try_from(secrets::secret(variable).unwrap_or_default())
            .map_err(|error| failed(&error))?;
        value.set_sensitive(true);
        headers.insert(
            HeaderName::try_from(header).map_err(|error| failed(&error))?,
            value,
        );
    }
    // A redirect would carry the secret headers to another host.
    let http = support::http_client(url)
        .redirect(reqwest::redirect::Policy::none())
        .build()
        .map_err(|error| failed(&error))?;
    let config = StreamableHttpClientTransportConfig::with_uri(url).custom_headers(headers);
    let greeting = handler.serve_with_lifecycle(
        StreamableHttpClientTransport::with_client(http, config),
        mode,
    );
    Ok(process::unless_it_dies(process, greeting).await)
}
