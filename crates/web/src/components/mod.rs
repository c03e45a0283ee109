//! The parts of the page.

pub mod canvas;
pub mod console;
pub mod editor;
mod faults;
pub mod fields;
mod graph;
mod graph_canvas;
pub mod hazards;
pub mod menu;
pub mod picture;
pub mod schedule;
pub mod settings;
pub mod toolbar;
pub mod transport;
pub mod views;
