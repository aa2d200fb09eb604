//! The built-in MCP servers. The arena starts them as child processes, like anyone else's.

mod bm25;
mod graph;
mod terms;
mod text;
mod workspace;

use std::path::Path;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::support::error::OrRefuse;
use crate::support::{blocking, locked};
pub use graph::Policy;
use workspace::Workspace;

/// One tool: its description for the model, and the function behind it.
struct Offer<S> {
    tool: Tool,
    run: Box<Handler<S>>,
}

type Handler<S> = dyn Fn(&mut S, Value) -> Result<String> + Send + Sync;

fn offer<S: 'static, A: JsonSchema + DeserializeOwned + 'static>(
    name: &'static str,
    description: &'static str,
    run: fn(&mut S, A) -> Result<String>,
) -> Offer<S> {
    let mut schema = schemars::schema_for!(A)
        .as_object()
        .cloned()
        .unwrap_or_default();
    schema.retain(|key, _| !matches!(key.as_str(), "$schema" | "title"));
    // A zero stands for "not given", and each description has the real default.
    let properties = schema
        .get_mut("properties")
        .and_then(Value::as_object_mut)
        .into_iter()
        .flatten();
    properties
        .filter_map(|(_, property)| property.as_object_mut())
        .for_each(|property| property.retain(|key, _| key != "default"));
    let run = move |state: &mut S, mut arguments: Value| {
        // Models send null for what they mean to leave out.
        arguments
            .as_object_mut()
            .into_iter()
            .for_each(|given| given.retain(|_, value| !value.is_null()));
        run(
            state,
            serde_json::from_value(arguments).context("bad arguments")?,
        )
    };
    Offer {
        tool: Tool::new(name, description, schema),
        run: Box::new(run),
    }
}

struct Server<S> {
    name: &'static str,
    instructions: &'static str,
    offers: Arc<Vec<Offer<S>>>,
    state: Arc<Mutex<S>>,
}

impl<S: Send + 'static> ServerHandler for Server<S> {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_instructions(self.instructions)
            .with_server_info(Implementation::new(self.name, env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(
            self.offers.iter().map(|offer| offer.tool.clone()).collect(),
        ))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let (offers, state) = (self.offers.clone(), self.state.clone());
        let reply = blocking(move || {
            let offer = offers.iter().find(|offer| offer.tool.name == call.name);
            let offer = offer.with_context(|| format!("there is no tool `{}`", call.name))?;
            (offer.run)(
                &mut locked(&state),
                call.arguments.unwrap_or_default().into(),
            )
        });
        Ok(match reply.await {
            Ok(text) => CallToolResult::success(vec![ContentBlock::text(text)]),
            Err(error) => CallToolResult::error(vec![ContentBlock::text(format!("{error:#}"))]),
        }
        .into())
    }
}

impl<S: Send + 'static> Server<S> {
    fn new(
        name: &'static str,
        instructions: &'static str,
        offers: Vec<Offer<S>>,
        state: S,
    ) -> Self {
        Server {
            name,
            instructions,
            offers: Arc::new(offers),
            state: Arc::new(Mutex::new(state)),
        }
    }

    async fn serve_on_stdio(self) -> Result<()> {
        let running = self.serve(rmcp::transport::stdio()).await;
        running
            .or_refuse(|| "no MCP client spoke on stdin; `serve` is for an agent to start")?
            .waiting()
            .await?;
        Ok(())
    }
}

pub async fn serve_text(root: &Path) -> Result<()> {
    text::server(Workspace::open(root)?).serve_on_stdio().await
}

pub async fn serve_graph(root: &Path, policy: Policy) -> Result<()> {
    graph::server(Workspace::open(root)?, policy)
        .serve_on_stdio()
        .await
}

/// Joins lines while they fit in `max_chars`, and says how many did not.
fn within_budget(lines: impl IntoIterator<Item = String>, max_chars: usize) -> String {
    let (mut reply, mut left_out) = (String::new(), 0);
    for line in lines {
        if left_out > 0 || reply.len() + line.len() >= max_chars {
            left_out += 1;
        } else {
            reply.push_str(&line);
            reply.push('\n');
        }
    }
    if left_out > 0 {
        reply.push_str(&format!("[cut: {left_out} more]\n"));
    }
    reply
}
