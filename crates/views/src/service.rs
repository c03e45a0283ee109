//! A data service: its workers and their links, the client's buffer, the device's idleness and each
//! element's fate.

use crate::palette::{
    ACCENT, CACHED, DANGER, INK, MUTED, PAPER, RULE, SELECTED, TENSORS, WASH, tint,
};
use crate::scene::{Align, Rect, Scene, fitted, text_width};
use crate::{Focus, Subject, Viewer};
use millpond_core::recording::{DataService, ServiceEvent};
use millpond_core::service::Kind;
use millpond_core::units::{count, duration};
use std::collections::{BTreeMap, VecDeque};

const MARGIN: f64 = 10.0;
const ROW_HEIGHTS: (f64, f64) = (22.0, 60.0);
const CLIENT_WIDTH: f64 = 176.0;
const GRID_HEIGHT: f64 = 84.0;
const MAX_CELLS: u64 = 600;

#[derive(Clone, Default)]
struct Link<'a> {
    protocol: &'a str,
    fallback: &'a str,
    health: &'a str,
    slowness: &'a str,
    activity: Option<Kind>,
    sent: u64,
}

#[derive(Default)]
struct Snapshot<'a> {
    links: Vec<Link<'a>>,
    buffer: VecDeque<u64>,
    /// How often each element has been delivered. 0 is one that was lost.
    fates: BTreeMap<u64, u32>,
    latest: Option<&'a ServiceEvent>,
}

impl Link<'_> {
    fn state(&self) -> String {
        let activity = match self.activity {
            Some(Kind::TaskEnded) => "finished",
            _ if !self.health.is_empty() => self.health,
            Some(Kind::Retrying) => "backing off",
            Some(Kind::ReadBegan) => "producing",
            _ => "idle",
        };
        if self.slowness.is_empty() {
            activity.to_owned()
        } else {
            format!("{activity}, {} slower", self.slowness)
        }
    }
}

impl Viewer {
    /// The row of the service that is shown at a step: the last to have done anything, or else the
    /// first.
    pub fn service_at(&self, step: u32) -> Option<u32> {
        let events = self.recording.service_events();
        let latest = events[..events.partition_point(|event| event.step <= step)]
            .last()
            .map(|event| event.service);
        latest.or((!self.recording.services().is_empty()).then_some(0))
    }

    fn snapshot(&self, service: u32, step: u32) -> Snapshot<'_> {
        let mut now = Snapshot {
            links: vec![
                Link::default();
                self.recording.services()[service as usize].workers as usize
            ],
            ..Snapshot::default()
        };
        for event in self
            .recording
            .service_events()
            .iter()
            .take_while(|event| event.step <= step)
            .filter(|event| event.service == service)
        {
            now.links.extend((event.kind == Kind::Joined).then(Link::default));
            now.latest = Some(event);
            let (Some(link), text) =
                (now.links.get_mut(event.worker as usize), self.recording.text(event.text))
            else {
                continue;
            };
            match event.kind {
                Kind::Connected => link.protocol = text,
                Kind::FellBack => link.fallback = text,
                Kind::Slowed => link.slowness = text,
                Kind::Restarted => link.health = "restarting",
                Kind::Died => link.health = "dead",
                Kind::Back => link.health = "",
                Kind::ReadBegan | Kind::Retrying | Kind::TaskEnded | Kind::Failed => {
                    link.activity = Some(event.kind)
                }
                Kind::Buffered => {
                    link.activity = None;
                    link.sent += 1;
                    now.buffer.push_back(event.value);
                }
                Kind::Delivered => {
                    *now.fates.entry(now.buffer.pop_front().unwrap_or(event.value)).or_default() +=
                        1
                }
                Kind::Lost => _ = now.fates.entry(event.value).or_default(),
                Kind::Cancelled => {
                    now.buffer.clear();
                    now.links.iter_mut().for_each(|link| link.activity = None);
                }
                _ => {}
            }
        }
        now
    }

    pub(crate) fn service_event_at(&self, step: u32) -> Option<&ServiceEvent> {
        let events = self.recording.service_events();
        events.binary_search_by_key(&step, |event| event.step).ok().map(|place| &events[place])
    }

    pub(crate) fn on_service(&self, event: &ServiceEvent) -> String {
        let worker = event.worker;
        let value = event.value;
        let text = self.recording.text(event.text).trim_end_matches('.');
        match event.kind {
            Kind::Joined => format!(
                "Worker {worker} joins. The client will hear of its task at the next heartbeat."
            ),
            Kind::Connected => format!("The client connects to worker {worker} over {text}."),
            Kind::FellBack => {
                format!("The task of worker {worker} falls back to gRPC for good, because {text}.")
            }
            Kind::ReadBegan => format!(
                "There is room below the limit of {}, so the client asks worker {worker} for an \
                 element.",
                event.limit
            ),
            Kind::Buffered => {
                format!("Element {value} arrives from worker {worker}, and joins the buffer.")
            }
            Kind::Delivered => format!("The program takes element {value} from the buffer."),
            Kind::Lost => format!(
                "Element {value} is lost with worker {worker}'s split: the dispatcher hands each \
                 split out only once."
            ),
            Kind::Retrying => format!(
                "A read from worker {worker} fails ({text}). The client keeps the protocol, and \
                 tries again in {}.",
                duration(value)
            ),
            Kind::TaskEnded => {
                format!("Worker {worker} has no more elements, so its task is finished.")
            }
            Kind::Slowed => format!("Worker {worker} becomes {text} slower."),
            Kind::Restarted => {
                format!("Worker {worker} goes down, and forgets how far it had come.")
            }
            Kind::Back => format!("Worker {worker} is back, and begins its task again."),
            Kind::Died => {
                format!("Worker {worker} dies. Its task is neither removed nor given to another.")
            }
            Kind::Failed => {
                format!(
                    "With nothing to fall back to, the iterator fails, and hides what it has \
                     buffered. {text}."
                )
            }
            Kind::Cancelled => {
                "The iterator is cancelled, and tells every transfer client to stop.".to_owned()
            }
            _ => "A heartbeat tells the client that every task has finished.".to_owned(),
        }
    }

    pub(crate) fn describe_worker(&self, service: u32, worker: u32, step: u32) -> String {
        let link =
            self.snapshot(service, step).links.get(worker as usize).cloned().unwrap_or_default();
        let reached = if link.protocol.is_empty() {
            "The client is not connected to it".to_owned()
        } else {
            format!("It has sent {} over {}", count(link.sent), link.protocol)
        };
        let why = if link.fallback.is_empty() {
            String::new()
        } else {
            format!(", after a fallback: {}", link.fallback.trim_end_matches('.'))
        };
        format!("Worker {worker}: {}. {reached}{why}.", link.state())
    }

    /// The workers from `scroll` pixels down. A run that has none has no
    /// [services](millpond_core::recording::Recording::services).
    pub fn service(&self, focus: Focus, size: (f64, f64), scroll: f64) -> Scene {
        let mut scene = Scene::new(size);
        let Some(id) = self.service_at(focus.step) else { return scene };
        let service = &self.recording.services()[id as usize];
        let now = self.snapshot(id, focus.step);
        let floor = size.1 - GRID_HEIGHT;
        let pitch = ((floor - 8.0) / now.links.len().max(1) as f64)
            .floor()
            .clamp(ROW_HEIGHTS.0, ROW_HEIGHTS.1);
        scene.full_height = (8.0 + pitch * now.links.len() as f64 + GRID_HEIGHT).max(size.1);
        let client = Rect::new(size.0 - CLIENT_WIDTH - MARGIN, 6.0, CLIENT_WIDTH, floor - 10.0);
        for (worker, link) in (0..).zip(&now.links) {
            let row = Rect::new(
                MARGIN,
                6.0 + f64::from(worker) * pitch - scroll,
                client.x - MARGIN,
                pitch - 4.0,
            );
            let subject = Subject::Worker { service: id, worker };
            if row.bottom() > 0.0 && row.y < floor {
                let card = draw_link(&mut scene, row, worker, link);
                scene.target(Rect { height: row.height.min(floor - row.y), ..row }, subject);
                for (_, colour) in [(self.subject_of(focus.step), INK), (focus.selection, SELECTED)]
                    .into_iter()
                    .filter(|(own, _)| *own == Some(subject))
                {
                    scene.outline(card.grown(1.0), 2.0, colour);
                }
            }
        }
        self.draw_client(&mut scene, client, service, &now);
        draw_fates(&mut scene, Rect::new(0.0, floor, size.0, GRID_HEIGHT), service, &now);
        scene
    }

    fn draw_client(
        &self,
        scene: &mut Scene,
        area: Rect,
        service: &DataService,
        now: &Snapshot<'_>,
    ) {
        scene.fill(area, WASH);
        scene.outline(area, 1.0, RULE);
        let x = area.x + 8.0;
        let width = area.width - 16.0;
        let mut y = area.y + 13.0;
        let in_flight =
            now.links.iter().filter(|link| link.activity == Some(Kind::ReadBegan)).count();
        let (limit, elapsed, idle) =
            now.latest.map_or((0, 0, 0), |event| (event.limit as usize, event.elapsed, event.idle));
        scene.bold(
            format!("client on {}", if service.is_on_gpu == 0 { "the CPU" } else { "the GPU" }),
            (x, y),
            Align::Left,
            INK,
        );
        scene.text(
            format!("policy {}", self.recording.text(service.policy)),
            (x, y + 16.0),
            Align::Left,
            MUTED,
        );
        scene.text(
            format!("{} buffered, {in_flight} in flight", now.buffer.len()),
            (x, y + 36.0),
            Align::Left,
            INK,
        );
        scene.text(
            if limit == 0 { String::new() } else { format!("of a limit of {limit}") },
            (x, y + 51.0),
            Align::Left,
            MUTED,
        );
        y += 62.0;
        let rows = ((area.bottom() - 48.0 - y) / 19.0).max(0.0) as usize;
        for slot in 0..limit.min(4 * rows) {
            let cell = Rect::new(
                x + (slot % 4) as f64 * width / 4.0,
                y + (slot / 4) as f64 * 19.0,
                width / 4.0 - 3.0,
                16.0,
            );
            scene.fill(cell, if slot < now.buffer.len() { TENSORS[0] } else { PAPER });
            if (now.buffer.len()..now.buffer.len() + in_flight).contains(&slot) {
                scene.hatch(cell, ACCENT);
            }
            scene.outline(cell, 1.0, RULE);
            scene.text(
                now.buffer
                    .get(slot)
                    .and_then(|value| fitted(&value.to_string(), cell.width))
                    .unwrap_or_default(),
                cell.middle(),
                Align::Centre,
                INK,
            );
        }
        let gauge = Rect::new(x, area.bottom() - 15.0, width, 8.0);
        let share = idle as f64 / elapsed.max(1) as f64;
        scene.bold(
            format!("GPU idle {:.0}%", 100.0 * share),
            (x, gauge.y - 24.0),
            Align::Left,
            INK,
        );
        scene.text(
            fitted(&format!("{} of {}", duration(idle), duration(elapsed)), width)
                .unwrap_or_default(),
            (x, gauge.y - 9.0),
            Align::Left,
            MUTED,
        );
        scene.fill(gauge, CACHED);
        scene.fill(Rect { width: width * share, ..gauge }, TENSORS[1]);
    }
}

/// Gives the worker's card.
fn draw_link(scene: &mut Scene, row: Rect, worker: u32, link: &Link<'_>) -> Rect {
    let is_tall = row.height >= 32.0;
    let is_down = !link.health.is_empty();
    let card = Rect { width: (row.width * 0.45).min(if is_tall { 160.0 } else { 190.0 }), ..row };
    let y = row.middle().1;
    let ink = if is_down { DANGER } else { MUTED };
    scene.fill(card, if is_down { tint(DANGER, 0.1) } else { WASH });
    scene.outline(card, 1.0, if is_down { DANGER } else { RULE });
    let (indent, lift) = if is_tall { (7.0, 7.5) } else { (78.0, 0.0) };
    scene.bold(format!("worker {worker}"), (card.x + 7.0, y - lift), Align::Left, INK);
    scene.text(
        fitted(&link.state(), card.width - indent).unwrap_or_default(),
        (card.x + indent, y + lift),
        Align::Left,
        ink,
    );
    if link.protocol.is_empty() {
        scene.text("not connected", (card.right() + 12.0, y), Align::Left, MUTED);
        return card;
    }
    let is_reading = link.activity == Some(Kind::ReadBegan);
    scene.arrow(
        (card.right(), y),
        (row.right(), y),
        if is_reading { 3.0 } else { 1.0 },
        if is_reading { ACCENT } else { RULE },
    );
    let protocol = fitted(link.protocol, 90.0).unwrap_or_default();
    let tag = Rect::new(card.right() + 10.0, y - 8.0, text_width(&protocol) + 10.0, 16.0);
    scene.fill(tag, tint(if link.fallback.is_empty() { TENSORS[2] } else { TENSORS[1] }, 0.7));
    scene.text(protocol, tag.middle(), Align::Centre, INK);
    let room = row.right() - tag.right() - 20.0;
    let reason = format!("fell back: {}", link.fallback);
    let fits = |&end: &usize| text_width(&reason[..end]) <= room;
    let line_end =
        reason.match_indices(' ').map(|(end, _)| end).chain([reason.len()]).take_while(fits).last();
    let (first, second) =
        reason.split_at(line_end.filter(|_| row.height >= 54.0).unwrap_or(reason.len()));
    let remarks = [
        (is_reading, "in flight".to_owned(), ACCENT, -9.0),
        (!link.fallback.is_empty(), first.to_owned(), MUTED, 10.0),
        (!second.is_empty(), second.trim().to_owned(), MUTED, 23.0),
    ];
    for (_, text, colour, lift) in remarks
        .into_iter()
        .filter(|(applies, _, colour, _)| *applies && (is_tall || *colour == MUTED))
    {
        let text = fitted(&text, room).unwrap_or_default();
        let y = if is_tall { y + lift } else { y };
        scene.fill(Rect::new(tag.right() + 3.0, y - 6.0, text_width(&text) + 4.0, 13.0), PAPER);
        scene.text(text, (tag.right() + 6.0, y), Align::Left, colour);
    }
    card
}

fn draw_fates(scene: &mut Scene, band: Rect, service: &DataService, now: &Snapshot<'_>) {
    scene.fill(band, PAPER);
    let tally = |test: fn(u32) -> bool| {
        count(now.fates.values().filter(|&&times| test(times)).count() as u64)
    };
    let entries = [
        (1, format!("{} delivered once", tally(|times| times == 1))),
        (2, format!("{} repeated", tally(|times| times > 1))),
        (0, format!("{} lost", tally(|times| times == 0))),
    ];
    scene.bold("Elements", (MARGIN, band.y + 10.0), Align::Left, INK);
    entries.into_iter().fold(MARGIN + 78.0, |x, (times, label)| {
        draw_fate(scene, Rect::new(x, band.y + 4.0, 13.0, 13.0), Some(times), None);
        let width = text_width(&label);
        scene.text(label, (x + 17.0, band.y + 10.0), Align::Left, MUTED);
        x + width + 28.0
    });
    let total = if service.elements == u64::MAX {
        now.fates.keys().next_back().map_or(0, |last| last + 1)
    } else {
        service.elements
    };
    let pooled = total.div_ceil(MAX_CELLS).max(1);
    let grid = Rect::new(MARGIN, band.y + 22.0, band.width - 2.0 * MARGIN, band.height - 26.0);
    let cells = total.div_ceil(pooled);
    let rows = (1..=6)
        .find(|&rows| grid.width / cells.div_ceil(rows) as f64 >= grid.height / rows as f64 * 1.6)
        .unwrap_or(6)
        .max(2);
    let columns = cells.div_ceil(rows).max((grid.width / 44.0) as u64).max(1);
    let size = (grid.width / columns as f64, grid.height / rows as f64);
    for cell in 0..cells {
        let rect = Rect::new(
            grid.x + (cell % columns) as f64 * size.0,
            grid.y + (cell / columns) as f64 * size.1,
            size.0 - 1.0,
            size.1 - 1.0,
        );
        // A cell of several elements shows the worst.
        let worst = now
            .fates
            .range(cell * pooled..(cell + 1) * pooled)
            .map(|(_, &times)| times)
            .max_by_key(|&times| times.wrapping_sub(1));
        draw_fate(scene, rect, worst, Some(cell).filter(|_| pooled == 1 && size.1 >= 15.0));
    }
}

fn draw_fate(scene: &mut Scene, cell: Rect, times: Option<u32>, number: Option<u64>) {
    scene.fill(
        cell,
        times.map_or(WASH, |times| {
            [PAPER, tint(TENSORS[0], 0.7), TENSORS[1]][times.min(2) as usize]
        }),
    );
    match times {
        Some(0) => {
            scene.outline(cell, 1.0, DANGER);
            scene.line(vec![(cell.x, cell.bottom()), (cell.right(), cell.y)], 1.0, DANGER);
        }
        Some(2..) => scene.outline(cell, 2.0, INK),
        _ => {}
    }
    let counted = number
        .zip(times)
        .filter(|(_, times)| *times > 1)
        .map(|(number, times)| format!("{number}×{times}"));
    let text = counted
        .into_iter()
        .chain(number.map(|number| number.to_string()))
        .find(|text| text_width(text) < cell.width - 2.0);
    text.into_iter().for_each(|text| {
        scene.text(text, cell.middle(), Align::Centre, if times.is_some() { INK } else { MUTED })
    });
}
