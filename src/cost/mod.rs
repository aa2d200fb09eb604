//! Money: the estimate and its approval before a run, and the cap and the pace during one.

mod approval;
mod estimate;
mod history;
mod meter;
mod pacer;

pub use approval::{approve, require_approval};
pub use estimate::{Estimate, Status};
pub use meter::{Charge, Meter};
pub use pacer::Pacer;
