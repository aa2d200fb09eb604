//! Runs a declared contestant as a real MCP server. Nothing here knows any server by name.
//!
//! A [`WorkArea`] is the temporary folder of one run, and a [`CellFolder`] is one cell's part of it. [`Server::start`]
//! runs `prepare`, starts the program there, shakes hands and makes the `setup` calls.

mod connect;
mod process;
mod reply;
mod work_area;

use std::time::{Duration, Instant};

use rmcp::ServiceError;
use rmcp::model::CallToolRequestParams;
use serde_json::Value;
use tokio::sync::Semaphore;

use crate::config::placeholders::Variables;
use crate::config::{Arguments, Contestant, Round};
use crate::record::Cause;
use crate::support::{secrets, text};
use connect::Client;
use process::{Launcher, Log, Process};
pub use process::{check_launchable, program_files};
pub use reply::ToolReply;
pub use work_area::{CellFolder, WorkArea, reap};

/// A tool as the evaluator may use it: allowed, and without its bound arguments.
#[derive(Debug, Clone)]
pub struct Tool {
    pub name: String,
    pub description: String,
    pub schema: Arguments,
    /// The arguments that `bind` fills in.
    bound: Vec<String>,
}

/// Why a server can't be used.
#[derive(Debug)]
pub struct StartFailure {
    pub cause: Cause,
    pub detail: String,
}

impl StartFailure {
    fn new(cause: Cause, detail: impl ToString) -> StartFailure {
        StartFailure {
            cause,
            detail: text::cut(&secrets::scrub(&detail.to_string()), 2000),
        }
    }
}

/// What starting a server needs.
#[derive(Clone, Copy)]
pub struct Launch<'a> {
    pub round: &'a Round,
    pub contestant: &'a Contestant,
    pub folder: &'a CellFolder,
    /// Taken for each `prepare` command and `setup` call, which is where servers index.
    pub turns: &'a Semaphore,
    pub index: IndexSharing,
}

/// How attempts share what `prepare`, and `setup` where it may be reused, leave on disk.
#[derive(Clone, Copy, PartialEq)]
pub enum IndexSharing {
    Private,
    /// Save the place once it is ready.
    Keep,
    /// The place was restored from such a copy.
    Reuse,
}

#[derive(Default)]
pub struct Server {
    client: Option<Client>,
    process: Option<Process>,
    log: Log,
    bind: Arguments,
    timeout: Duration,
    pub variables: Variables,
    pub tools: Vec<Tool>,
    pub instructions: Option<String>,
    pub name: Option<String>,
    pub version: Option<String>,
    /// The time that preparation took, without the waits for a turn.
    pub preparation: Duration,
    pub kept_index: bool,
}

impl Server {
    /// The server comes back even if it failed, for its log and to be stopped. A contestant that offers no
    /// tools starts nothing.
    pub async fn start(launch: Launch<'_>) -> (Server, Result<(), StartFailure>) {
        let mut server = Server {
            timeout: Duration::from_secs_f64(launch.round.manifest.limits.tool_timeout_s),
            ..Server::default()
        };
        let started = if launch.contestant.offers_no_tools() {
            Ok(())
        } else {
            server.bring_up(launch).await
        };
        (server, started)
    }

    async fn bring_up(&mut self, launch: Launch<'_>) -> Result<(), StartFailure> {
        let (contestant, limits) = (launch.contestant, &launch.round.manifest.limits);
        let setup_timeout = Duration::from_secs_f64(limits.setup_timeout_s);
        let launcher = Launcher::new(launch, self.log.clone())?;
        for command in contestant
            .prepare
            .iter()
            .filter(|_| launch.index != IndexSharing::Reuse)
        {
            let (_turn, start) = (launch.turns.acquire().await, Instant::now());
            let ran = launcher.run(command, setup_timeout).await;
            self.preparation += start.elapsed();
            ran?;
        }
        self.keep_index(launch, !contestant.reuse_setup).await;
        let start = Instant::now();
        let greeted = tokio::time::timeout(
            Duration::from_secs_f64(limits.start_timeout_s),
            self.greet(&launcher, contestant),
        )
        .await;
        self.preparation += start.elapsed();
        let hint = "it must answer `initialize` and print nothing else on stdout; raise `start_timeout_s` if it is only slow";
        greeted.map_err(|_| {
            StartFailure::new(
                Cause::StartTimeout,
                format!("no handshake within {} s: {hint}", limits.start_timeout_s),
            )
        })??;
        self.variables = launcher.variables;
        for call in &contestant.setup {
            let (_turn, start) = (launch.turns.acquire().await, Instant::now());
            let reply = self
                .send(
                    &call.tool,
                    self.variables.fill_arguments(&call.arguments),
                    setup_timeout,
                )
                .await;
            self.preparation += start.elapsed();
            let failed = |what: &str| {
                StartFailure::new(
                    Cause::SetupFailed,
                    format!("the setup call `{}` {what}: {}", call.tool, reply.text),
                )
            };
            if reply.is_error {
                return Err(failed("failed"));
            }
            for (name, pointer) in &call.capture {
                self.variables.set(
                    name,
                    reply
                        .pick(pointer)
                        .ok_or_else(|| failed(&format!("has nothing at `{pointer}`")))?,
                );
            }
        }
        self.keep_index(launch, contestant.reuse_setup).await;
        self.bind = self.variables.fill_arguments(&contestant.bind);
        Ok(())
    }

    /// If the copy fails, the next attempt simply prepares again.
    async fn keep_index(&mut self, launch: Launch<'_>, is_ready: bool) {
        if is_ready && launch.index == IndexSharing::Keep {
            self.kept_index = launch.folder.save().await.is_ok();
        }
    }

    async fn greet(
        &mut self,
        launcher: &Launcher<'_>,
        contestant: &Contestant,
    ) -> Result<(), StartFailure> {
        let client = self
            .client
            .insert(connect::connect(launcher, contestant, &mut self.process).await?);
        if let Some(info) = client.peer_info() {
            let said = |text: &str| text::one_line(text::head(&secrets::scrub(text), 100));
            (self.name, self.version) = info
                .server_info
                .as_ref()
                .map(|own| (said(&own.name), said(&own.version)))
                .unzip();
            self.instructions = info.instructions.as_deref().map(secrets::scrub);
        }
        let listed = client.list_all_tools().await.map_err(|error| {
            StartFailure::new(
                Cause::ToolListFailed,
                format!("can't list its tools: {error}"),
            )
        })?;
        let names: Vec<&str> = listed.iter().map(|tool| &*tool.name).collect();
        if let Some([first, ..]) = contestant
            .tools
            .as_deref()
            .filter(|allowed| !allowed.iter().any(|name| names.contains(&&**name)))
        {
            return Err(StartFailure::new(
                Cause::ToolListFailed,
                format!(
                    "it has none of the allowed `tools`, such as `{first}`; {}",
                    text::suggest(first, &names)
                ),
            ));
        }
        let allowed = listed.iter().filter(|tool| {
            contestant
                .tools
                .iter()
                .all(|allowed| allowed.iter().any(|name| *name == tool.name))
        });
        self.tools = allowed
            .map(|tool| Tool::offered(tool, &contestant.bind))
            .collect();
        Ok(())
    }

    /// Calls one of [`Server::tools`]. Any failure is a reply that the model gets to see.
    pub async fn call(&mut self, name: &str, mut arguments: Arguments) -> ToolReply {
        let Some(tool) = self.tools.iter().find(|tool| tool.name == name) else {
            let names: Vec<&str> = self.tools.iter().map(|tool| &*tool.name).collect();
            return ToolReply::error(format!(
                "there is no tool `{name}`; {}",
                text::suggest(name, &names)
            ));
        };
        arguments.extend(
            tool.bound
                .iter()
                .filter_map(|name| Some((name.clone(), self.bind.get(name)?.clone()))),
        );
        self.send(name, arguments, self.timeout).await
    }

    async fn send(&mut self, name: &str, arguments: Arguments, timeout: Duration) -> ToolReply {
        let Some(client) = &self.client else {
            return ToolReply::died();
        };
        let call = tokio::time::timeout(
            timeout,
            client
                .call_tool(CallToolRequestParams::new(name.to_string()).with_arguments(arguments)),
        );
        match process::unless_it_dies(&mut self.process, call).await {
            Some(Ok(Ok(result))) => ToolReply::of(result),
            // SDKs disagree on whether a bad call is a result or a protocol error, so both count alike.
            Some(Ok(Err(ServiceError::McpError(error)))) => ToolReply::error(error.message),
            None | Some(Ok(Err(ServiceError::TransportClosed))) => ToolReply::died(),
            Some(Ok(Err(ServiceError::ResponseTooLarge { .. }))) => {
                ToolReply::error("the reply was over the limit of 16 MiB")
            }
            Some(Ok(Err(error)))
                if process::unless_it_dies(
                    &mut self.process,
                    tokio::time::sleep(process::LAST_WORDS),
                )
                .await
                .is_some() =>
            {
                ToolReply::error(error)
            }
            Some(Ok(Err(_))) => ToolReply::died(),
            Some(Err(_)) => ToolReply::error(format!(
                "the call timed out after {} s",
                timeout.as_secs_f64()
            )),
        }
    }

    /// Ends the server and all that it started, and gives the end of its stderr.
    pub async fn stop(mut self) -> String {
        if let Some(mut client) = self.client.take() {
            let _ = client.close_with_timeout(process::GRACE).await;
        }
        if let Some(process) = self.process.take() {
            process.stop().await;
        }
        self.log.text()
    }
}

impl Tool {
    fn offered(tool: &rmcp::model::Tool, bind: &Arguments) -> Tool {
        let mut schema = Value::Object((*tool.input_schema).clone());
        text::map_strings(&mut schema, &secrets::scrub);
        let mut schema = schema.as_object().cloned().unwrap_or_default();
        // A tool that declares no arguments at all may take any.
        let declared = schema.get("properties").and_then(Value::as_object);
        let bound = bind
            .keys()
            .filter(|name| declared.is_none_or(|declared| declared.contains_key(*name)))
            .cloned()
            .collect();
        if let Some(Value::Object(properties)) = schema.get_mut("properties") {
            properties.retain(|name, _| !bind.contains_key(name));
        }
        if let Some(Value::Array(required)) = schema.get_mut("required") {
            required.retain(|name| name.as_str().is_some_and(|name| !bind.contains_key(name)));
        }
        let description = secrets::scrub(tool.description.as_deref().unwrap_or_default());
        Tool {
            name: tool.name.to_string(),
            description,
            schema,
            bound,
        }
    }
}

/// The end of a server's stderr, set off to follow a message.
pub fn last_lines(stderr: &str) -> String {
    let last: Vec<&str> = stderr
        .lines()
        .rev()
        .take(8)
        .map(|line| text::head(line, 300))
        .collect();
    last.iter()
        .rev()
        .map(|line| format!("\n  | {line}"))
        .collect()
}
