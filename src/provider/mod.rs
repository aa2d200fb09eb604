//! A hosted or local model: its wire format, what its replies mean, and the cap and pace of its requests.

pub mod chat;
mod meter;
mod model;
mod pacer;
mod reply;

pub use meter::{Charge, Meter};
pub use model::{Model, Request, api_key};
