//! Puts questions to models outside any cell, in a session: a judge's, or a rewrite's.

use std::sync::Arc;

use anyhow::Result;
use futures::{StreamExt, stream};

use super::Plan;
use super::journal::WorkKey;
use super::session::Session;
use super::stop::{Stopper, until_interrupted};
use crate::evaluator::Transcript;
use locarena_base::record::Step;
use locarena_model::Model;

pub struct Questioner {
    pub session: Arc<Session>,
    /// Those of the plan, in its order.
    pub models: Vec<Model>,
    stopper: Stopper,
    concurrency: usize,
}

impl Questioner {
    pub fn open(plan: &Plan) -> Result<Questioner> {
        let session = Arc::new(Session::open(plan)?);
        let meter = session.meter(plan)?;
        let stopper = Stopper::default();
        let connect = |settings| Model::new(settings, meter.clone(), stopper.signal());
        Ok(Questioner {
            models: plan
                .models()
                .into_iter()
                .map(connect)
                .collect::<Result<_>>()?,
            session,
            stopper,
            concurrency: plan.round.manifest.concurrency,
        })
    }

    /// The answers, in the order of the questions. A reply that is journalled under a question's key is played back.
    pub async fn ask_all<Q, A>(
        &self,
        questions: Vec<(WorkKey, Q)>,
        ask: impl AsyncFn(Q, &mut Transcript<'_>) -> Result<A>,
    ) -> Result<Vec<A>> {
        let session = &self.session;
        let answer = async |(key, question): (WorkKey, Q)| {
            let save = |index, step: &Step| session.save_step(&key, index, step);
            let mut transcript = Transcript::new(session.take_steps(&key), "", &save);
            let answer = ask(question, &mut transcript).await;
            session.progress.advance(session.state().spent_usd);
            self.stopper.stop_on_error(answer)
        };
        let answers = until_interrupted(async {
            let asked = stream::iter(questions).map(answer);
            let answers: Vec<_> = asked.buffered(self.concurrency).collect().await;
            self.stopper.result()?;
            Ok(answers.into_iter().flatten().collect())
        })
        .await;
        session.progress.finish();
        answers.map_err(|error| session.with_advice(error))
    }
}
