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
mod judge;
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
    // A parse makes millions of small allocations, which mimalloc serves faster. For the rest of the program
    // it saves no time and takes half as much memory again.
    use libmimalloc_sys::{mi_calloc, mi_free, mi_malloc, mi_realloc};
    let allocator = tree_sitter::Allocator {
        malloc: mi_malloc,
        calloc: mi_calloc,
        realloc: mi_realloc,
        free: mi_free,
    };
    // SAFETY: no other thread runs yet, and tree-sitter has allocated nothing.
    unsafe { tree_sitter::set_allocator(Some(allocator)) };
    cli::main()
}
