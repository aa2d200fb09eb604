//! A chat model behind an OpenAI-compatible endpoint: paced, metered and retried.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;

use super::meter::Meter;
use super::pacer::Pacer;
use super::reply::{self, Reply};
use crate::config::{Arguments, Evaluator};
use crate::record::ModelStep;
use crate::support::error::Exit;
use crate::support::stop::StopSignal;
use crate::support::{self, millis_since, secrets, text};

const MAX_REPLY_BYTES: usize = 16 << 20;
const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const MAX_BACKOFF: Duration = Duration::from_secs(60);
/// For the provider's own template. Past that, no token is shorter than a byte.
const TEMPLATE_TOKENS: u64 = 512;

pub struct Model {
    pub settings: Evaluator,
    http: reqwest::Client,
    key: Option<String>,
    meter: Arc<Meter>,
    pacer: Pacer,
    stop: StopSignal,
}

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub messages: &'a [Value],
    pub tools: &'a [Value],
    pub seed: u64,
    pub max_output_tokens: u64,
}

pub fn api_key(settings: &Evaluator) -> Result<Option<String>> {
    let Some(name) = settings.key_variable() else {
        return Ok(None);
    };
    secrets::required(name, &format!("the model {}", settings.model)).map(Some)
}

impl Model {
    pub fn new(settings: &Evaluator, meter: Arc<Meter>, stop: StopSignal) -> Result<Model> {
        let timeout = Duration::from_secs_f64(settings.request_timeout_s);
        Ok(Model {
            settings: settings.clone(),
            http: support::http_client(&settings.base_url)
                .timeout(timeout)
                .build()?,
            key: api_key(settings)?,
            meter,
            pacer: Pacer::new(settings.requests_per_minute, settings.tokens_per_minute),
            stop,
        })
    }

    /// An error ends the run as incomplete: a provider's failure is no contestant's loss.
    pub async fn complete(&self, request: Request<'_>) -> Result<ModelStep> {
        let body = self.body(request)?;
        let most_input = body.len() as u64 + TEMPLATE_TOKENS;
        let most_usd = self.settings.price.map_or(0.0, |price| {
            price.usd(most_input as f64, request.max_output_tokens as f64)
        });
        let paced_tokens = body.len() as u64 / 3 + request.max_output_tokens;
        let mut failures = 0;
        loop {
            self.stop
                .unless_stopped(self.pacer.wait(paced_tokens))
                .await?;
            let reservation = self
                .stop
                .unless_stopped(self.meter.reserve(most_usd))
                .await??;
            let start = Instant::now();
            match self.send(body.clone()).await {
                Reply::Step(mut step) => {
                    step.reserved_usd = reservation.usd;
                    step.millis = millis_since(start);
                    step.usage = step.usage.at(self.settings.price);
                    reservation.settle(step.usage.cost_usd.unwrap_or(0.0));
                    return Ok(step);
                }
                Reply::Refused(cause) => {
                    reservation.refund()?;
                    return Err(self.incomplete(&cause));
                }
                Reply::TryAgain {
                    cause,
                    after,
                    maybe_billed,
                } => {
                    if maybe_billed {
                        drop(reservation);
                    } else {
                        reservation.refund()?;
                    }
                    failures += 1;
                    if failures > self.settings.max_retries {
                        let times = text::count(failures as usize, "time");
                        return Err(
                            self.incomplete(&format!("{cause}. It failed {times} in a row"))
                        );
                    }
                    self.wait_to_retry(failures, after).await?;
                }
            }
        }
    }

    async fn wait_to_retry(&self, failures: u32, asked_for: Option<Duration>) -> Result<()> {
        if let Some(wait) = asked_for {
            // The limit is the account's, so every cell waits it out.
            self.pacer.pause(wait);
        }
        let backoff = FIRST_BACKOFF
            .saturating_mul(1 << (failures - 1).min(10))
            .min(MAX_BACKOFF);
        let wait = asked_for.unwrap_or(backoff.mul_f64(rand::random_range(0.75..1.25)));
        self.stop.unless_stopped(tokio::time::sleep(wait)).await
    }

    fn incomplete(&self, cause: &str) -> anyhow::Error {
        let Evaluator {
            model, base_url, ..
        } = &self.settings;
        Exit::Incomplete.because(format!("the model {model} at {base_url}: {cause}"))
    }

    fn body(&self, request: Request<'_>) -> Result<Vec<u8>> {
        #[derive(Serialize)]
        struct Body<'a> {
            model: &'a str,
            messages: &'a [Value],
            tools: &'a [Value],
            #[serde(flatten)]
            options: Arguments,
        }
        let settings = &self.settings;
        let mut options = Arguments::new();
        options.insert("seed".into(), request.seed.into());
        if let Some(temperature) = settings.temperature {
            options.insert("temperature".into(), temperature.into());
        }
        options.extend(settings.extra_body.clone());
        options.retain(|field, _| !settings.omit_fields.contains(field));
        options.insert(
            settings.output_cap_field.clone(),
            request.max_output_tokens.into(),
        );
        let body = Body {
            model: &settings.model,
            messages: request.messages,
            tools: request.tools,
            options,
        };
        Ok(serde_json::to_vec(&body)?)
    }

    async fn send(&self, body: Vec<u8>) -> Reply {
        self.exchange(body)
            .await
            .unwrap_or_else(|error| Reply::TryAgain {
                maybe_billed: !error.is_connect(),
                cause: format!("no reply ({:#})", anyhow::Error::from(error.without_url())),
                after: None,
            })
    }

    async fn exchange(&self, body: Vec<u8>) -> reqwest::Result<Reply> {
        let request_bytes = body.len();
        let url = format!("{}/chat/completions", self.settings.base_url);
        let mut request = self
            .http
            .post(url)
            .header("content-type", "application/json")
            .body(body);
        if let Some(key) = &self.key {
            request = request.bearer_auth(key);
        }
        let mut response = request.send().await?;
        let mut bytes = Vec::new();
        while bytes.len() <= MAX_REPLY_BYTES
            && let Some(chunk) = response.chunk().await?
        {
            bytes.extend(chunk);
        }
        let text = secrets::scrub(&String::from_utf8_lossy(&bytes));
        Ok(reply::read(
            response.status().as_u16(),
            response.headers(),
            &text,
            request_bytes,
            &self.settings,
        ))
    }
}
