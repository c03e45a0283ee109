//! What the fuzz targets share. A reader may refuse its input, but nothing that it accepts may
//! crash what comes after.

use millpond_core::alloc::AllocatorSettings;
use millpond_core::recording::Recording;
use millpond_files::{Job, Question, Trace};
use millpond_script::Options;
use millpond_views::{Focus, Viewer, Window};

/// Options under which even an endless program ends within milliseconds.
pub fn brief() -> Options {
    let mut options = Options::default();
    options.max_steps = 20_000;
    options.max_arithmetic = 8_000_000;
    options
}

/// Does with a snapshot or a log all that `millpond explain` and the page can.
pub fn explain(mut bytes: &[u8]) {
    Job::resembles(bytes);
    let Ok(job) = Job::read(&mut bytes, None) else { return };
    let mut question = Question::default();
    let mut other = AllocatorSettings::default();
    question.searches = true;
    other.conf = Some("expandable_segments:True".to_owned());
    _ = job.explain(&question, &|_| {});
    if let Ok(Some(recording)) = job.record(&question.settings) {
        draw(recording);
    }
    if let Ok((_, recording)) = job.replay(&question.settings, &other) {
        draw(recording);
    }
    if let Ok(text) = job.to_trace(&question.settings) {
        Trace::read(&text).expect("an exported trace can be read");
    }
}

/// Lays out the pictures that every recording has.
pub fn draw(recording: Recording) {
    const SIZE: (f64, f64) = (200.0, 200.0);
    let viewer = Viewer::new(recording);
    let focus = Focus { step: viewer.telling_step(), selection: None };
    let window = Window::whole(viewer.best_scale());
    viewer.map(focus, SIZE, 0.0);
    viewer.chart(focus, window, SIZE, 0);
    if viewer.recording().is_imported() {
        let sites = viewer.sites("", true);
        viewer.live(&sites, focus, window, SIZE, 0);
        viewer.flame(&sites, focus, SIZE, 0.0);
    }
}
