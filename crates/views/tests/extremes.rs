//! Figures that only a damaged or hostile file gives.

use millpond_core::alloc::StreamId;
use millpond_core::recording::Recorder;
use millpond_views::{Focus, Viewer};

#[test]
fn a_failed_request_of_any_size_is_drawn() {
    for size in [0, 1 << 63, u64::MAX] {
        let mut recorder = Recorder::for_import(1 << 30, 1, 0);
        recorder.failure_was_logged(size, size, 0, StreamId::DEFAULT);
        let viewer = Viewer::new(recorder.finish(None));
        let focus = Focus { step: viewer.telling_step(), selection: None };
        assert!(viewer.map(focus, (640.0, 200.0), 0.0).to_svg().contains("Out of memory"));
    }
}
