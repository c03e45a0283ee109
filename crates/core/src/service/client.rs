//! The client: its tasks, its reads and its buffer.

use super::cluster::Dispatcher;
use super::faults::Health;
use super::protocols::{Connection, Connector};
use super::{
    Cluster, Code, Fault, Happening, IteratorContext, Kind, Payload, ReadOptions, Status,
    Transports,
};
use std::collections::{BTreeMap, BTreeSet, VecDeque};

/// No one delay is longer than about 18 hours. The clock itself stops after 584 years.
const LONGEST: u64 = 1 << 46;

/// One element of the dataset, as the client received it.
#[non_exhaustive]
pub struct Element {
    /// Its number in the dataset, from 0.
    pub value: u64,
    /// The worker that produced it.
    pub worker: usize,
    /// Its device memory, if its transport put it there.
    pub payload: Option<Payload>,
}

/// The answer to asking for an element.
pub enum Next {
    /// The oldest in the buffer.
    Element(Element),
    /// Every task has finished, and the buffer is empty.
    End,
    /// Move the clock to [`Service::next_due`], and ask again.
    Pending,
    /// The real client would wait for ever, for this reason.
    Never(String),
}

pub(super) enum Due {
    Answer(usize),
    Retry(usize),
    Heartbeat,
    Fault(usize, Fault),
    Back(usize),
}

struct Task {
    connection: Connection,
    retries: u32,
    /// The entry in the agenda of the read that is in flight.
    in_flight: Option<(u64, u64)>,
    is_finished: bool,
}

/// A cluster, and the one client that reads from it. Times are nanoseconds.
pub struct Service {
    pub(super) cluster: Cluster,
    pub(super) health: Vec<Health>,
    pub(super) now: u64,
    dispatcher: Dispatcher,
    connector: Connector,
    /// By time, and then in the order of scheduling.
    agenda: BTreeMap<(u64, u64), Due>,
    scheduled: u64,
    log: Vec<Happening>,
    /// When fetching began.
    began: Option<u64>,
    is_heartbeat_due: bool,
    /// By worker, for those that the client has heard of. It has no task for one that it passes
    /// over.
    tasks: Vec<Option<Task>>,
    /// The tasks that could be read, in the order that every client shuffles them to; and the last
    /// that was.
    idle: BTreeSet<(u32, usize)>,
    cursor: (u32, usize),
    unfinished: usize,
    limit: usize,
    in_flight: usize,
    buffer: VecDeque<Element>,
    error: Option<Status>,
    is_cancelled: bool,
    has_ended: bool,
    random: u64,
}

fn shuffled(worker: usize) -> (u32, usize) {
    ((worker as u32).wrapping_mul(0x9e37_79b9), worker)
}

impl Service {
    /// Validates, and reads nothing yet. The clock is at 0.
    pub fn new(
        cluster: Cluster,
        options: ReadOptions,
        transports: Transports,
        context: IteratorContext,
    ) -> Result<Self, Status> {
        let options = ReadOptions { target: options.validate(&cluster)?, ..options };
        Ok(Self {
            health: cluster.workers.iter().map(|_| Health::default()).collect(),
            connector: Connector { transports, context, options },
            now: 0,
            is_heartbeat_due: false,
            cursor: (u32::MAX, usize::MAX),
            unfinished: 0,
            limit: 0,
            in_flight: 0,
            is_cancelled: false,
            has_ended: false,
            random: 0,
            cluster,
            dispatcher: Dispatcher::default(),
            agenda: BTreeMap::new(),
            scheduled: 0,
            log: Vec::new(),
            began: None,
            tasks: Vec::new(),
            idle: BTreeSet::new(),
            buffer: VecDeque::new(),
            error: None,
        })
    }

    /// As it is now, with the workers that have joined or slowed.
    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// How far its clock has been moved.
    pub fn now(&self) -> u64 {
        self.now
    }

    /// The limit on elements buffered and in flight. An automatic one is 0 until fetching begins.
    pub fn limit(&self) -> usize {
        usize::try_from(self.connector.options.max_outstanding_requests).unwrap_or(self.limit)
    }

    /// What has happened since the last call, in order.
    pub fn take_happenings(&mut self) -> Vec<Happening> {
        std::mem::take(&mut self.log)
    }

    /// When something next happens by itself.
    pub fn next_due(&self) -> Option<u64> {
        self.agenda.keys().next().map(|&(time, _)| time).filter(|_| !self.is_over())
    }

    /// Lets everything happen up to a time.
    pub fn advance_to(&mut self, time: u64) {
        while self.next_due().is_some_and(|due| due <= time) {
            let ((at, _), due) = self.agenda.pop_first().expect("something is due");
            self.now = at;
            match due {
                Due::Answer(worker) => self.answer(worker),
                Due::Retry(worker) => _ = self.idle.insert(shuffled(worker)),
                Due::Heartbeat => self.heartbeat(),
                Due::Fault(worker, fault) => self.suffer(worker, fault),
                Due::Back(worker) if self.health[worker].down_until == at => {
                    self.note(Kind::Back, worker, 0, "")
                }
                Due::Back(_) => {}
            }
            self.fill();
        }
        self.now = self.now.max(time);
    }

    /// `GetNext`, without its wait. An error hides the elements that are already buffered.
    pub fn try_next(&mut self) -> Result<Next, Status> {
        if self.began.is_none() && !self.is_cancelled {
            self.began = Some(self.now);
            self.heartbeat();
            self.fill();
        }
        if self.is_cancelled {
            return Err(Code::Cancelled.with("Data service iterator was cancelled"));
        }
        self.error.clone().map_or(Ok(()), Err)?;
        let Some(element) = self.buffer.pop_front() else {
            return Ok(if self.has_ended {
                Next::End
            } else {
                self.obstacle().map_or(Next::Pending, Next::Never)
            });
        };
        self.note(Kind::Delivered, element.worker, element.value, "");
        self.fill();
        Ok(Next::Element(element))
    }

    /// Whether [`Self::try_next`] would have to wait.
    pub fn is_pending(&self) -> bool {
        self.buffer.is_empty() && !self.is_over() && self.obstacle().is_none()
    }

    /// Whether [`Self::try_next`] would give [`Next::Never`].
    pub fn is_stuck(&self) -> bool {
        self.buffer.is_empty() && !self.is_over() && !self.is_pending()
    }

    /// `GetNext`, moving the clock for as long as it has to wait.
    pub fn wait_for_next(&mut self) -> Result<Next, Status> {
        loop {
            match (self.try_next()?, self.next_due()) {
                (Next::Pending, Some(due)) => self.advance_to(due),
                (next, _) => return Ok(next),
            }
        }
    }

    /// Also drops what is buffered.
    pub fn cancel(&mut self) {
        if !std::mem::replace(&mut self.is_cancelled, true) {
            self.tasks.iter_mut().flatten().for_each(|task| task.connection.client.cancel());
            self.buffer.clear();
            self.note(Kind::Cancelled, 0, 0, "");
        }
    }

    fn is_over(&self) -> bool {
        self.is_cancelled || self.has_ended || self.error.is_some()
    }

    /// Why nothing more can ever arrive, if that is so. It waits for a retry, so that the client is
    /// seen to try.
    fn obstacle(&self) -> Option<String> {
        (self.in_flight == 0 && !self.is_heartbeat_due).then_some(())?;
        let unfinished =
            self.tasks.iter().enumerate().filter_map(|(id, task)| {
                Some((id, task.as_ref().filter(|task| !task.is_finished)?))
            });
        let dead: Option<Vec<usize>> = unfinished
            .map(|(id, task)| {
                (self.health[id].down_until == u64::MAX && task.retries > 1).then_some(id)
            })
            .collect();
        Some(match dead?.first() {
            Some(id) => format!(
                "worker {id} is dead. Its task is neither removed nor reassigned, so the client \
                 retries it for ever"
            ),
            None => "there is no worker that the client may read from".to_owned(),
        })
    }

    pub(super) fn note(&mut self, kind: Kind, worker: usize, value: u64, text: &str) {
        self.log.push(Happening { time: self.now, kind, worker, value, text: text.to_owned() });
    }

    pub(super) fn schedule(&mut self, at: u64, due: Due) {
        self.scheduled += 1;
        self.agenda.insert((at, self.scheduled), due);
    }

    /// In [0, 1).
    fn uniform(&mut self) -> f64 {
        self.random = self
            .random
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1_442_695_040_888_963_407);
        (self.random >> 40) as f64 / f64::from(1 << 24)
    }

    /// Heartbeats that would bring no news are left out.
    pub(super) fn expect_heartbeat(&mut self) {
        if let Some(began) = self.began.filter(|_| !self.is_heartbeat_due) {
            let period = self.connector.options.heartbeat.clamp(1, LONGEST);
            self.is_heartbeat_due = true;
            self.schedule(began + ((self.now - began) / period + 1) * period, Due::Heartbeat);
        }
    }

    fn heartbeat(&mut self) {
        self.is_heartbeat_due = false;
        for id in self.tasks.len()..self.cluster.workers.len() {
            let worker = &self.cluster.workers[id];
            let task = match self
                .connector
                .options
                .target
                .reads(worker)
                .then(|| self.connector.connect(id, worker))
                .transpose()
            {
                Ok(task) => task,
                Err(error) => return self.fail(id, error),
            };
            if let Some((connection, fallback)) = &task {
                fallback.iter().for_each(|why| self.note(Kind::FellBack, id, 0, why));
                self.note(Kind::Connected, id, 0, &connection.protocol);
                self.idle.insert(shuffled(id));
                self.unfinished += 1;
                self.limit += 1;
            }
            self.tasks.push(task.map(|(connection, _)| Task {
                connection,
                retries: 0,
                in_flight: None,
                is_finished: false,
            }));
        }
        if self.unfinished == 0 && self.limit > 0 {
            self.has_ended = true;
            self.note(Kind::Ended, 0, 0, "");
        }
    }

    fn fail(&mut self, worker: usize, error: Status) {
        self.note(Kind::Failed, worker, 0, &error.to_string());
        self.error = Some(error);
    }

    fn task(&mut self, worker: usize) -> &mut Task {
        self.tasks[worker].as_mut().expect("only a task is read")
    }

    /// Starts as many reads as there is room for, taking the idle tasks in turn.
    fn fill(&mut self) {
        while !self.is_over() && self.buffer.len() + self.in_flight < self.limit() {
            let later = self
                .idle
                .range((std::ops::Bound::Excluded(self.cursor), std::ops::Bound::Unbounded));
            let Some(&next) = later.chain(&self.idle).next() else { return };
            self.idle.remove(&next);
            self.cursor = next;
            self.begin_read(next.1);
        }
    }

    fn begin_read(&mut self, worker: usize) {
        let variation = 1.0 + self.cluster.jitter * (2.0 * self.uniform() - 1.0);
        let (produce, bytes) = match self.health[worker].down_until > self.now {
            true => (0, 0),
            false => (
                (self.cluster.workers[worker].produce as f64 * variation) as u64,
                self.cluster.element_bytes,
            ),
        };
        // A read that took no time would let an endless dataset fill the buffer in one instant.
        let lasts = self
            .task(worker)
            .connection
            .client
            .transfer_time(bytes)
            .saturating_add(produce)
            .clamp(1, LONGEST);
        let at = self.now.saturating_add(lasts);
        self.schedule(at, Due::Answer(worker));
        self.task(worker).in_flight = Some((at, self.scheduled));
        self.in_flight += 1;
        self.note(Kind::ReadBegan, worker, 0, "");
    }

    /// Ends the read that is in flight to a worker that has just gone down.
    pub(super) fn break_off(&mut self, worker: usize) {
        if let Some(entry) = self.tasks.get(worker).and_then(|task| task.as_ref()?.in_flight) {
            self.agenda.remove(&entry);
            self.conclude(worker, Err(Code::Unavailable.with("the connection was lost")));
            self.fill();
        }
    }

    fn answer(&mut self, worker: usize) {
        let outcome = self.fetch(worker);
        self.conclude(worker, outcome);
    }

    fn fetch(&mut self, worker: usize) -> Result<Option<Element>, Status> {
        let health = &mut self.health[worker];
        if health.down_until > self.now {
            return Err(Code::Unavailable.with("the worker is down"));
        }
        health.reads += 1;
        if let Some((_, code)) =
            health.failing.extract_if(.., |(read, _)| *read < health.reads).next()
        {
            return Err(code.with("an injected fault"));
        }
        let Some(value) = self.dispatcher.produce(&self.cluster, worker, &mut health.progress)
        else {
            return Ok(None);
        };
        let bytes = self.cluster.element_bytes;
        let payload = self.task(worker).connection.client.receive(value, bytes);
        let payload =
            payload.inspect_err(|_| self.health[worker].progress.rest_of_part.start = value)?;
        Ok(Some(Element { value, worker, payload }))
    }

    fn conclude(&mut self, worker: usize, outcome: Result<Option<Element>, Status>) {
        self.in_flight -= 1;
        let task = self.task(worker);
        let retries = task.retries;
        let can_fall_back = !task.connection.is_built_in();
        task.in_flight = None;
        task.retries = 0;
        task.is_finished = matches!(outcome, Ok(None));
        match outcome {
            Ok(Some(element)) => {
                self.note(Kind::Buffered, worker, element.value, "");
                self.buffer.push_back(element);
                self.idle.insert(shuffled(worker));
            }
            Ok(None) => {
                self.note(Kind::TaskEnded, worker, 0, "");
                self.unfinished -= 1;
                if self.unfinished == 0 {
                    self.expect_heartbeat();
                }
            }
            Err(error) if error.code.is_retried() => {
                let growth =
                    (0..retries.min(64)).fold(1.0, |growth: f64, _| growth * 1.3).min(9_999.6);
                let pause = (1e6 * (0.4 + (0.6 + 0.4 * self.uniform()) * growth)) as u64;
                self.task(worker).retries = retries.saturating_add(1);
                self.note(Kind::Retrying, worker, pause, &error.to_string());
                self.schedule(self.now + pause, Due::Retry(worker));
            }
            Err(error) if can_fall_back => self.fall_back(worker, &error),
            Err(error) => self.fail(
                worker,
                error
                    .code
                    .with(format!("Failed to get element from worker {worker}: {}", error.message)),
            ),
        }
    }

    /// Moves one task to gRPC for good, and repeats its read at once.
    fn fall_back(&mut self, worker: usize, error: &Status) {
        match self.connector.open("grpc", worker, &self.cluster.workers[worker]) {
            Ok(connection) => {
                let old = std::mem::replace(&mut self.task(worker).connection, connection).protocol;
                self.note(
                    Kind::FellBack,
                    worker,
                    0,
                    &format!("a read over {old} failed with {:?}", error.code),
                );
                self.note(Kind::Connected, worker, 0, "grpc");
                self.begin_read(worker);
            }
            Err(error) => self.fail(worker, error),
        }
    }
}
