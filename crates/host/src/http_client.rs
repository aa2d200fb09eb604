//! Posts MCP messages, and repairs the replies before they are parsed. The library's own client parses first.

use std::collections::HashMap;
use std::sync::Arc;

use futures::stream::{self, BoxStream, StreamExt};
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderName, HeaderValue};
use reqwest::{Response, StatusCode};
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::streamable_http_client::{
    SseError, StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse,
};
use serde_json::{Value, json};
use sse_stream::{Sse, SseStream};
use tokio_util::bytes::Bytes;

use super::repair::{MAX_MESSAGE_BYTES, TOO_LARGE, error_reply, repaired};
use locarena_base::text;

const SESSION: &str = "mcp-session-id";

type Headers = HashMap<HeaderName, HeaderValue>;
type Events = BoxStream<'static, Result<Sse, SseError>>;
type Result<T, E = StreamableHttpError<reqwest::Error>> = std::result::Result<T, E>;

#[derive(Clone)]
pub struct RepairingClient(pub reqwest::Client);

impl StreamableHttpClient for RepairingClient {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse> {
        let JsonRpcMessage::Request(call) = &message else {
            return self
                .0
                .post_message(uri, message, session, token, headers)
                .await;
        };
        let mut request = self
            .0
            .post(&*uri)
            .header(ACCEPT, "text/event-stream, application/json")
            .headers(headers.into_iter().collect());
        if let Some(session) = &session {
            request = request.header(SESSION, &**session);
        }
        let sent = request.json(&message).send().await;
        let response = sent.map_err(StreamableHttpError::Client)?;
        if response.status() == StatusCode::NOT_FOUND && session.is_some() {
            return Err(StreamableHttpError::SessionExpired);
        }
        read_reply(response, json!(call.id)).await
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<()> {
        self.0.delete_session(uri, session, token, headers).await
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<Events> {
        let events = self.0.get_stream(uri, session, last_event, token, headers);
        Ok(with_repairs(events.await?))
    }
}

async fn read_reply(mut response: Response, id: Value) -> Result<StreamableHttpPostResponse> {
    let status = response.status();
    if matches!(status, StatusCode::ACCEPTED | StatusCode::NO_CONTENT) {
        return Ok(StreamableHttpPostResponse::Accepted);
    }
    let header = |name: &str| Some(response.headers().get(name)?.to_str().ok()?.to_string());
    let session = header(SESSION);
    let kind = header(CONTENT_TYPE.as_str()).unwrap_or_default();
    if status.is_success() && kind.to_lowercase().starts_with("text/event-stream") {
        let events = with_repairs(events_of(response, id));
        return Ok(StreamableHttpPostResponse::Sse(events, session));
    }

    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        body.extend(chunk);
        if body.len() > MAX_MESSAGE_BYTES {
            body = error_reply(&id, TOO_LARGE).into_bytes();
            break;
        }
    }
    let body = repaired(&body);
    match serde_json::from_str::<ServerJsonRpcMessage>(&body) {
        // A refusal often has no id, and would then reach no call.
        Ok(JsonRpcMessage::Error(refusal)) => {
            let reply = json!({"jsonrpc": "2.0", "id": id, "error": refusal.error});
            let reply = serde_json::from_value(reply)?;
            Ok(StreamableHttpPostResponse::Json(reply, session))
        }
        Ok(reply) if status.is_success() => Ok(StreamableHttpPostResponse::Json(reply, session)),
        _ => {
            let said = format!("HTTP {status}: {}", text::head(&body, 1000));
            Err(StreamableHttpError::UnexpectedServerResponse(said.into()))
        }
    }
}

/// The events of one call's reply, which ends with an error for the call if it grows too large.
fn events_of(response: Response, id: Value) -> Events {
    let refusal = Bytes::from(format!("\n\ndata: {}\n\n", error_reply(&id, TOO_LARGE)));
    let chunks = stream::try_unfold((response, 0), move |(mut response, length)| {
        let refusal = refusal.clone();
        async move {
            if length > MAX_MESSAGE_BYTES {
                return Ok::<_, reqwest::Error>(None);
            }
            let Some(chunk) = response.chunk().await? else {
                return Ok(None);
            };
            let length = length + chunk.len();
            if length > MAX_MESSAGE_BYTES {
                return Ok(Some((refusal, (response, length))));
            }
            Ok(Some((chunk, (response, length))))
        }
    });
    SseStream::from_bytes_stream(chunks).boxed()
}

fn with_repairs(events: Events) -> Events {
    let repair = |mut event: Sse| {
        event.data = event.data.map(|data| repaired(data.as_bytes()).into());
        event
    };
    events.map(move |event| event.map(repair)).boxed()
}
