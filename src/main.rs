//! locarena: does this MCP code-search server help the same model find the files to fix, and at what cost?
//!
//! `docs/architecture.md` is the map. The crate offers no Rust API, so every module is free to change.

mod bundle;
mod cli;
mod config;
mod contestant;
mod dataset;
mod demo;
mod estimate;
mod evaluator;
mod graph;
mod hub;
mod provider;
mod record;
mod report;
mod runner;
mod score;
mod servers;
mod snapshot;
mod support;
mod verdict;

fn main() -> std::process::ExitCode {
    // SAFETY: no other thread runs yet, and tree-sitter has allocated nothing.
    unsafe { graph::install_allocator() };
    cli::main()
}
