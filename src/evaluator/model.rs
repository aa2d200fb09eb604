//! A chat model behind an OpenAI-compatible endpoint: paced, metered and retried.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;

use super::ModelStep;
use super::provider::{self, Said};
use crate::config::{Arguments, Evaluator};
use crate::cost::{Meter, Pacer};
use crate::support::error::Exit;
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
}

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub messages: &'a [Value],
    pub tools: &'a [Value],
    pub seed: u64,
    pub max_output_tokens: u64,
}

pub fn api_key(settings: &Evaluator) -> Result<Option<String>> {
    settings
        .key_variable()
        .filter(|_| settings.has_model())
        .map(|name| secrets::required(name, &format!("the model {}", settings.model)))
        .transpose()
}

impl Model {
    pub fn new(settings: &Evaluator, meter: Arc<Meter>) -> Result<Model> {
        let http = support::http_client(&settings.base_url)
            .timeout(Duration::from_secs_f64(settings.request_timeout_s))
            .build()?;
        let pacer = Pacer::new(settings.requests_per_minute, settings.tokens_per_minute);
        Ok(Model {
            settings: settings.clone(),
            http,
            key: api_key(settings)?,
            meter,
            pacer,
        })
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
        let mut options = Arguments::from_iter([("seed".into(), request.seed.into())]);
        options.extend(
            settings
                .temperature
                .map(|temperature| ("temperature".into(), temperature.into())),
        );
        options.extend(settings.extra_body.clone());
        options.retain(|field, _| !settings.omit_fields.contains(field));
        options.insert(
            settings.output_cap_field.clone(),
            request.max_output_tokens.into(),
        );
        Ok(serde_json::to_vec(&Body {
            model: &settings.model,
            messages: request.messages,
            tools: request.tools,
            options,
        })?)
    }

    /// An error ends the run as incomplete: a provider's failure is no contestant's loss.
    pub async fn complete(&self, request: Request<'_>) -> Result<ModelStep> {
        let (settings, body) = (&self.settings, self.body(request)?);
        let most_usd = settings.price.map_or(0.0, |price| {
            price.usd(
                body.len() as u64 + TEMPLATE_TOKENS,
                request.max_output_tokens,
            )
        });
        let stop = |cause: String| {
            Exit::Incomplete.because(format!(
                "the model {} at {}: {cause}",
                settings.model, settings.base_url
            ))
        };
        for retries in 0.. {
            self.meter
                .unless_halted(
                    self.pacer
                        .wait(body.len() as u64 / 3 + request.max_output_tokens),
                )
                .await?;
            let (reservation, start) = (self.meter.reserve(most_usd).await?, Instant::now());
            match self.send(body.clone()).await {
                Said::Reply(mut step) => {
                    (step.reserved_usd, step.millis) = (reservation.usd, millis_since(start));
                    step.usage.cost_usd = settings
                        .price
                        .map(|price| price.usd(step.usage.input_tokens, step.usage.output_tokens));
                    reservation.settle(step.usage.cost_usd.unwrap_or(0.0));
                    return Ok(step);
                }
                Said::Stop(cause) => return reservation.refund().and(Err(stop(cause))),
                Said::TryAgain {
                    cause,
                    after,
                    maybe_billed,
                } => {
                    if maybe_billed {
                        drop(reservation)
                    } else {
                        reservation.refund()?
                    }
                    if retries >= settings.max_retries {
                        return Err(stop(format!(
                            "{cause}. It failed {} in a row",
                            text::count(retries as usize + 1, "time")
                        )));
                    }
                    let backoff = FIRST_BACKOFF
                        .saturating_mul(1 << retries.min(10))
                        .min(MAX_BACKOFF);
                    // The limit is the account's, so every cell waits it out.
                    after.into_iter().for_each(|after| self.pacer.pause(after));
                    self.meter
                        .unless_halted(tokio::time::sleep(
                            after.unwrap_or(backoff.mul_f64(rand::random_range(0.75..1.25))),
                        ))
                        .await?;
                }
            }
        }
        Err(stop("it was never asked".into()))
    }

    async fn send(&self, body: Vec<u8>) -> Said {
        let (url, request_bytes) = (
            format!("{}/chat/completions", self.settings.base_url),
            body.len(),
        );
        let request = self
            .http
            .post(url)
            .header("content-type", "application/json")
            .body(body);
        let exchange = async {
            let mut response = self
                .key
                .iter()
                .fold(request, |request, key| request.bearer_auth(key))
                .send()
                .await?;
            let mut reply = Vec::new();
            while let Some(chunk) = response
                .chunk()
                .await?
                .filter(|_| reply.len() <= MAX_REPLY_BYTES)
            {
                reply.extend(chunk);
            }
            let reply = secrets::scrub(&String::from_utf8_lossy(&reply));
            Ok::<_, reqwest::Error>(provider::read(
                response.status().as_u16(),
                response.headers(),
                &reply,
                request_bytes,
                &self.settings,
            ))
        };
        exchange.await.unwrap_or_else(|error| {
            let maybe_billed = !error.is_connect();
            Said::TryAgain {
                cause: format!("no reply ({:#})", anyhow::Error::from(error.without_url())),
                after: None,
                maybe_billed,
            }
        })
    }
}
