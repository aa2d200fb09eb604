//! Client-side rates. Requests are spread evenly, and no minute holds more than its share.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::Duration;

use tokio::time::Instant;

use locarena_base::locked;

const MINUTE: Duration = Duration::from_secs(60);

pub struct Pacer {
    requests_per_minute: Option<u32>,
    tokens_per_minute: Option<u64>,
    /// When each request of the last minute was let go, with its tokens.
    recent: tokio::sync::Mutex<VecDeque<(Instant, u64)>>,
    paused_until: Mutex<Instant>,
}

impl Pacer {
    pub fn new(requests_per_minute: Option<u32>, tokens_per_minute: Option<u64>) -> Pacer {
        Pacer {
            requests_per_minute,
            tokens_per_minute,
            recent: Default::default(),
            paused_until: Mutex::new(Instant::now()),
        }
    }

    pub fn pause(&self, wait: Duration) {
        let mut until = locked(&self.paused_until);
        *until = (*until).max(Instant::now() + wait);
    }

    /// The earliest time for a request of `tokens`. One larger than a whole minute's goes alone.
    fn earliest(&self, recent: &VecDeque<(Instant, u64)>, tokens: u64) -> Instant {
        let mut earliest = *locked(&self.paused_until);
        if let Some(rate) = self.requests_per_minute
            && let Some((last, _)) = recent.back()
        {
            earliest = earliest.max(*last + MINUTE / rate);
        }
        let Some(rate) = self.tokens_per_minute else {
            return earliest;
        };
        let mut total = tokens;
        for (sent, earlier_tokens) in recent.iter().rev() {
            total += earlier_tokens;
            if total > rate {
                return earliest.max(*sent + MINUTE);
            }
        }
        earliest
    }

    pub async fn wait(&self, tokens: u64) {
        let mut recent = self.recent.lock().await;
        loop {
            let due = self.earliest(&recent, tokens);
            if due <= Instant::now() {
                break;
            }
            tokio::time::sleep_until(due).await;
        }
        recent.retain(|(sent, _)| self.tokens_per_minute.is_some() && sent.elapsed() < MINUTE);
        recent.push_back((Instant::now(), tokens));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_waits_for_its_gap_and_for_room_in_the_minute() {
        let pacer = Pacer::new(Some(30), Some(1000));
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        let recent = VecDeque::from([(at(0), 400), (at(10), 400)]);
        assert_eq!(
            [200, 201, 601, 5000].map(|tokens| pacer.earliest(&recent, tokens)),
            [12, 60, 70, 70].map(at)
        );
    }
}
