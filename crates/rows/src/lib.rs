//! Where rows come from, and their repositories at the right commit.

pub mod dataset;
pub mod demo;
pub mod hub;
pub mod snapshot;
