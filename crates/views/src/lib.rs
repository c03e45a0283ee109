//! A recording as pictures and sentences.
//!
//! A [`Viewer`] turns a step of a recording into a [`Scene`]: plain shapes, which plotters draws on any back end, and
//! the places where each thing can be picked.
//!
//! ```
//! use millpond_core::recording::Recorder;
//! use millpond_views::{Focus, Viewer};
//!
//! let viewer = Viewer::new(Recorder::new(1 << 30, true).finish(None));
//! let svg = viewer.map(Focus { step: 1, selection: None }, (640.0, 200.0), 0.0).to_svg();
//! assert!(svg.contains("No memory is reserved"));
//! ```

mod axis;
mod chart;
mod describe;
mod hazards;
mod manager;
mod map;
mod palette;
mod scene;
mod sentence;
mod timeline;
mod viewer;

pub use axis::{Scale, Window};
pub use hazards::HazardReport;
pub use scene::Scene;
pub use viewer::{Focus, Subject, Viewer};
