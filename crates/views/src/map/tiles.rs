//! How one tile of the map looks.

use super::layout::{Piece, Tile};
use crate::Viewer;
use crate::palette::{CACHED, DANGER, INK, MUTED, PAPER, RULE, shade, tint};
use crate::scene::{Align, Rect, Scene, fitted, text_width};
use millpond_core::recording::Hazard;
use millpond_core::units::bytes;
use plotters::style::RGBColor;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Look {
    Used,
    Padding,
    Pending,
    Cached,
    Unmapped,
}

impl Look {
    pub fn paint(self, scene: &mut Scene, rect: Rect, colour: RGBColor) {
        let every = |pitch: f64, length: f64| {
            (0..(length / pitch).ceil() as u32).map(move |index| f64::from(index) * pitch)
        };
        match self {
            Self::Used => scene.fill(rect, colour),
            Self::Cached => scene.fill(rect, CACHED),
            Self::Padding => {
                scene.fill(rect, tint(colour, 0.35));
                // Ticks along the edges leave the middle clear for the label.
                for (offset, y) in every(4.0, rect.width - 1.0)
                    .flat_map(|offset| [(offset, rect.y), (offset, rect.bottom() - 4.0)])
                {
                    scene.fill(Rect::new(rect.x + offset + 1.0, y, 1.0, 4.0), shade(colour));
                }
            }
            Self::Pending => {
                scene.fill(rect, tint(colour, 0.3));
                scene.hatch(rect, colour);
                if rect.width > 12.0 {
                    scene.outline(rect, 1.0, shade(colour));
                }
            }
            Self::Unmapped => {
                scene.fill(rect, PAPER);
                for (offset, y) in every(6.0, rect.width)
                    .flat_map(|offset| [(offset, rect.y), (offset, rect.bottom() - 1.0)])
                {
                    scene.fill(
                        Rect::new(rect.x + offset, y, 3f64.min(rect.width - offset), 1.0),
                        RULE,
                    );
                }
                every(6.0, rect.height - 2.0).for_each(|offset| {
                    scene.fill(Rect::new(rect.right() - 1.0, rect.y + offset, 1.0, 3.0), RULE)
                });
            }
        }
    }
}

impl Viewer {
    pub(super) fn draw_tile(
        &self,
        scene: &mut Scene,
        tile: &Tile,
        rect: Rect,
        step: u32,
        pins_segment: bool,
    ) {
        let (look, colour, name) = match tile.piece {
            Piece::Hole => (Look::Cached, CACHED, "cached"),
            Piece::Unmapped => (Look::Unmapped, PAPER, "unmapped"),
            Piece::Block(id) if self.recording.allocation(id).let_go <= step => {
                (Look::Pending, self.colour(id), self.name(id))
            }
            Piece::Block(id) => (Look::Used, self.colour(id), self.name(id)),
        };
        look.paint(scene, rect, colour);
        if let (Piece::Block(id), Look::Used, true) = (tile.piece, look, rect.width > 16.0) {
            let share = 1.0 - self.recording.allocation(id).requested as f64 / tile.size as f64;
            if share > 0.0 {
                let width = (rect.width * share).round().clamp(4.0, rect.width - 4.0);
                Look::Padding.paint(scene, Rect { x: rect.right() - width, width, ..rect }, colour);
            }
        }
        if pins_segment && matches!(tile.piece, Piece::Block(_)) {
            scene.outline(rect, 2.0, DANGER);
            scene.polygon(
                vec![
                    (rect.x, rect.y),
                    (rect.x + rect.width.min(12.0), rect.y),
                    (rect.x, rect.y + 12.0),
                ],
                DANGER,
            );
        }
        let is_involved = |hazard: &Hazard| {
            [hazard.first, hazard.second]
                .iter()
                .any(|side| tile.piece == Piece::Block(side.allocation))
        };
        if self.recording.hazards().iter().any(is_involved) {
            scene.warning((rect.right() - rect.width.min(18.0) / 2.0, rect.y + 8.0));
        }
        let ink = if matches!(tile.piece, Piece::Block(_)) { INK } else { MUTED };
        let (x, y) = rect.middle();
        let room = rect.width - 2.0;
        let Some(name) = fitted(name, room) else { return };
        let size = bytes(tile.size);
        if rect.height >= 30.0 && text_width(&size) <= room {
            scene.text(name, (x, y - 7.0), Align::Centre, ink);
            scene.text(size, (x, y + 7.0), Align::Centre, ink);
        } else {
            let both = format!("{name} · {size}");
            scene.text(
                if text_width(&both) <= room { both } else { name },
                (x, y),
                Align::Centre,
                ink,
            );
        }
    }
}
