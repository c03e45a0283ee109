//! The event manager: its batch, its queue of records, its pool of events and the bytes that it
//! holds back.

use crate::palette::{ACCENT, INK, MUTED, RULE, TENSORS, WASH, tint};
use crate::scene::{Align, Rect, Scene, fitted, text_width};
use crate::{Focus, Subject, Viewer};
use millpond_core::recording::{Deferral, DeferralKind, ManagerState, NEVER};
use millpond_core::units::{bytes, count};

const LEFT: f64 = 58.0;
const MARGIN: f64 = 10.0;
const RECORD_WIDTHS: (f64, f64) = (10.0, 96.0);

impl Viewer {
    fn has_completed(&self, record: &Deferral, step: u32) -> bool {
        record.after == NEVER || self.recording.op(record.after).finished <= step
    }

    pub(crate) fn record_contents(record: &Deferral) -> String {
        match record.kind {
            DeferralKind::Callback => "a callback".to_owned(),
            DeferralKind::Buffer => format!("a {} buffer", bytes(record.bytes)),
            DeferralKind::Tensors => format!(
                "{} tensor{} of {} in all",
                count(record.items.into()),
                if record.items == 1 { "" } else { "s" },
                bytes(record.bytes)
            ),
        }
    }

    pub(crate) fn describe_record(&self, id: u32, step: u32) -> String {
        let record = &self.recording.deferrals()[id as usize];
        let state = match (record.retired <= step, self.has_completed(record, step)) {
            (true, _) => "It has been released, and leaves the queue once those before it have.",
            (_, true) => "Its event has completed, but no sweep has released it yet.",
            _ => "Its event is pending.",
        };
        format!(
            "A record on stream {} that holds {}. {state}",
            record.stream.0,
            Self::record_contents(record)
        )
    }

    /// The event manager. A run that does not use one has no
    /// [states](millpond_core::recording::Recording::manager_states).
    pub fn manager(&self, focus: Focus, size: (f64, f64)) -> Scene {
        let mut scene = Scene::new(size);
        let states = self.recording.manager_states();
        let Some(state) = states[..states.partition_point(|state| state.step <= focus.step)].last()
        else {
            scene.text(
                "Nothing has been given to it yet.",
                (size.0 / 2.0, size.1 / 2.0),
                Align::Centre,
                MUTED,
            );
            return scene;
        };
        let pitch = (size.1 / 4.0).clamp(20.0, 34.0);
        let rows = [0.0, 1.0, 2.0, 3.0]
            .map(|row| Rect::new(LEFT, row * pitch + 3.0, size.0 - LEFT - MARGIN, pitch - 6.0));
        for (name, row) in ["batch", "queue", "events", "held"].into_iter().zip(rows) {
            scene.text(name, (MARGIN, row.middle().1), Align::Left, MUTED);
        }
        let label = |scene: &mut Scene, row: Rect, text: String| {
            scene.text(
                fitted(&text, row.width - 4.0).unwrap_or_default(),
                (row.x + 4.0, row.middle().1),
                Align::Left,
                INK,
            )
        };
        let gauge = |scene: &mut Scene, row: Rect, level: u64, full: u64| {
            scene.fill(row, WASH);
            scene.fill(
                Rect { width: row.width * (level as f64 / full.max(1) as f64).min(1.0), ..row },
                tint(ACCENT, 0.35),
            );
        };
        gauge(&mut scene, rows[0], state.batch_bytes, state.threshold);
        label(
            &mut scene,
            rows[0],
            format!(
                "{} of {} (tensors: {})",
                bytes(state.batch_bytes),
                bytes(state.threshold),
                count(state.batch_tensors.into())
            ),
        );
        self.draw_queue(&mut scene, rows[1], state, focus);
        let [idle, made, sweeps] =
            [state.pooled.into(), state.records_made.into(), state.sweeps].map(count);
        label(
            &mut scene,
            rows[2],
            format!("{idle} in the pool · {made} recorded · {sweeps} sweeps"),
        );
        let peak = states.iter().map(|state| state.held_bytes).max().unwrap_or(0);
        gauge(&mut scene, rows[3], state.held_bytes, peak);
        label(&mut scene, rows[3], format!("{} (peak {})", bytes(state.held_bytes), bytes(peak)));
        scene
    }

    fn draw_queue(&self, scene: &mut Scene, row: Rect, state: &ManagerState, focus: Focus) {
        if state.queued == 0 {
            return scene.text("empty", (row.x + 4.0, row.middle().1), Align::Left, MUTED);
        }
        let width = (row.width / f64::from(state.queued)).clamp(RECORD_WIDTHS.0, RECORD_WIDTHS.1);
        let overflows = width * f64::from(state.queued) > row.width + 0.5;
        let shown = if overflows { ((row.width - 56.0) / width) as u32 } else { state.queued };
        for (place, id) in (state.records_made - state.queued..).take(shown as usize).enumerate() {
            let record = &self.recording.deferrals()[id as usize];
            let cell = Rect { x: row.x + place as f64 * width, width: width - 2.0, ..row };
            let word = match (record.retired <= focus.step, self.has_completed(record, focus.step))
            {
                (true, _) => "released",
                (_, true) => "done",
                _ => "pending",
            };
            match word {
                "done" => scene.fill(cell, tint(ACCENT, 0.45)),
                "pending" => {
                    scene.fill(cell, tint(TENSORS[1], 0.4));
                    scene.hatch(cell, TENSORS[1]);
                }
                _ => {}
            }
            scene.outline(cell, 1.0, RULE);
            let texts = [
                format!("s{} {word}", record.stream.0),
                word.to_owned(),
                format!("s{}", record.stream.0),
            ];
            let text = texts.into_iter().find(|text| text_width(text) < cell.width);
            text.into_iter().for_each(|text| scene.text(text, cell.middle(), Align::Centre, INK));
            scene.target(cell, Subject::Record(id));
        }
        if overflows {
            scene.text(
                format!("+{}", count((state.queued - shown).into())),
                (row.right(), row.middle().1),
                Align::Right,
                INK,
            );
        }
    }
}
