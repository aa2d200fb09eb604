//! The steps of one attempt. Each is saved as it arrives, so that a resumed run can play them back.

use std::collections::VecDeque;
use std::time::Instant;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::config::Arguments;
use crate::contestant::Server;
use crate::record::Usage;
use crate::support::{millis_since, text};

/// Stands for the cell's folder in saved steps. A resumed cell has another one.
const FOLDER: &str = "{locarena:cell}";

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "step", rename_all = "snake_case")]
pub enum Step {
    Model(ModelStep),
    Tool(ToolStep),
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ModelStep {
    /// As the provider sent it; null if the conversation was too long for the model.
    pub message: Value,
    pub served_as: Option<String>,
    pub usage: Usage,
    pub reserved_usd: f64,
    pub millis: u64,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ToolStep {
    pub tool: String,
    pub arguments: Value,
    /// As the model saw it.
    pub reply: String,
    pub is_error: bool,
    /// It never reached the server.
    pub is_invalid: bool,
    pub server_died: bool,
    pub millis: u64,
}

impl Step {
    fn replacing(mut self, from: &str, to: &str) -> Step {
        let replace = |text: &str| {
            if from.is_empty() {
                text.to_string()
            } else {
                text.replace(from, to)
            }
        };
        match &mut self {
            Step::Model(step) => text::map_strings(&mut step.message, &replace),
            Step::Tool(step) => {
                text::map_strings(&mut step.arguments, &replace);
                step.reply = replace(&step.reply);
            }
        }
        self
    }
}

pub struct Transcript<'a> {
    /// With [`FOLDER`] for the cell's folder.
    steps: Vec<Step>,
    saved: VecDeque<Step>,
    folder: String,
    save: &'a (dyn Fn(usize, &Step) -> Result<()> + Sync),
}

impl<'a> Transcript<'a> {
    pub fn new(
        saved: Vec<Step>,
        folder: &str,
        save: &'a (dyn Fn(usize, &Step) -> Result<()> + Sync),
    ) -> Self {
        Transcript {
            steps: Vec::new(),
            saved: saved.into(),
            folder: folder.to_string(),
            save,
        }
    }

    fn play_back(&mut self, is_due: fn(&Step) -> bool) -> Option<Step> {
        self.saved.front().filter(|step| is_due(step))?;
        let step = self.saved.pop_front()?;
        self.steps.push(step.clone());
        Some(step.replacing(FOLDER, &self.folder))
    }

    fn record(&mut self, step: Step) -> Result<()> {
        let step = step.replacing(&self.folder, FOLDER);
        (self.save)(self.steps.len(), &step)?;
        self.steps.push(step);
        Ok(())
    }

    pub fn has_saved_steps(&self) -> bool {
        !self.saved.is_empty()
    }

    /// The reply that was paid for before, or else a new one.
    pub async fn ask(
        &mut self,
        request: impl Future<Output = Result<ModelStep>>,
    ) -> Result<ModelStep> {
        if let Some(Step::Model(step)) = self.play_back(|step| matches!(step, Step::Model(_))) {
            return Ok(step);
        }
        let step = request.await?;
        self.record(Step::Model(step.clone())).map(|()| step)
    }

    /// Makes a call, or notes why it can't be made.
    pub async fn call(
        &mut self,
        server: &mut Server,
        tool: &str,
        arguments: Result<Arguments, String>,
        max_chars: usize,
    ) -> Result<ToolStep> {
        if let Some(Step::Tool(step)) = self.play_back(|step| matches!(step, Step::Tool(_))) {
            // A server may keep state between calls, so it hears them again. The model keeps what it saw.
            if let Some(arguments) = arguments.ok().filter(|_| !step.is_error) {
                server.call(tool, arguments).await;
            }
            return Ok(step);
        }
        let (start, mut step) = (
            Instant::now(),
            ToolStep {
                tool: tool.to_string(),
                ..ToolStep::default()
            },
        );
        match arguments {
            Ok(arguments) => {
                let reply = server.call(tool, arguments.clone()).await;
                (step.arguments, step.reply) =
                    (arguments.into(), text::cut(&reply.text, max_chars));
                (step.is_error, step.server_died, step.millis) =
                    (reply.is_error, reply.server_died, millis_since(start));
            }
            Err(fault) => (step.reply, step.is_error, step.is_invalid) = (fault, true, true),
        }
        self.record(Step::Tool(step.clone())).map(|()| step)
    }

    pub fn calls(&self) -> impl Iterator<Item = &ToolStep> {
        self.steps.iter().filter_map(|step| {
            if let Step::Tool(call) = step {
                Some(call)
            } else {
                None
            }
        })
    }

    /// A saved call as it would be in this cell's folder.
    pub fn here(&self, call: &ToolStep) -> ToolStep {
        match Step::Tool(call.clone()).replacing(FOLDER, &self.folder) {
            Step::Tool(call) => call,
            Step::Model(_) => call.clone(),
        }
    }

    /// Every step, with those that were paid for and never played back.
    pub fn finish(mut self) -> Vec<Step> {
        self.steps.extend(self.saved);
        self.steps
    }
}
