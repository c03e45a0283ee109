//! The parts of the page.

mod canvas;
pub mod console;
pub mod editor;
mod fields;
mod settings;
pub mod toolbar;
pub mod transport;
pub mod views;
