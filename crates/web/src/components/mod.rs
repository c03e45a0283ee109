//! The parts of the page.

mod canvas;
pub mod console;
pub mod editor;
mod faults;
pub mod fields;
mod graph;
mod graph_canvas;
pub mod hazards;
pub mod picture;
pub mod schedule;
mod settings;
pub mod toolbar;
pub mod transport;
pub mod views;
