//! Drives the real binary and real child servers against a loopback hub, git remote and scripted model.

mod blame;
mod bounds;
mod builtin;
mod bundles;
mod companions;
mod contestants;
mod fetching;
mod findings;
mod inputs;
mod layers;
mod leaderboard;
mod memory;
mod models;
mod money;
mod onboarding;
mod prices;
mod providers;
mod reports;
mod resume;
mod sandbox;
mod shards;
mod sources;
mod stored;
mod support;
mod transport;
mod verdicts;
