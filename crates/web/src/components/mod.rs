//! The parts of the page.

mod canvas;
pub mod console;
pub mod editor;
pub mod fields;
pub mod hazards;
pub mod picture;
pub mod schedule;
mod settings;
pub mod toolbar;
pub mod transport;
pub mod views;
