//! The event manager on the simulated device, and the policies by which a free can wait for
//! streams.

use super::timeline::Timeline;
use super::{Machine, cost};
use crate::{Access, Buffer, Kernel, Knowledge, Place, Resource};
use millpond_core::alloc::{EventId, StreamId};
use millpond_core::event_manager::{
    EventManager, FenceStatus, Fences, ManagerOptions, ManagerStats, Payload, Sweep,
    TENSOR_OVERHEAD,
};
use millpond_core::recording::DeferralKind;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::collections::VecDeque;
use std::rc::Rc;

/// What happens to a device buffer when the program is done with it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum FreePolicy {
    /// Its allocator hears at once, as in PyTorch.
    #[default]
    Immediate,
    /// As if `record_stream` had been called for every stream that used it.
    RecordStream,
    /// It goes to the event manager once for every stream that used it, as in TensorFlow.
    Manager,
}

/// The event, its record's row, and whether a sweep that sees it complete learns from that.
type Fence = (EventId, u32, bool);

enum Item {
    Reference(Rc<Buffer>),
    Callback(u32),
}

#[derive(Default)]
pub(super) struct Deferred {
    policy: FreePolicy,
    options: ManagerOptions,
    manager: Option<EventManager<Fence, Item>>,
    /// What the last holder of the manager's lock knew.
    known: Knowledge,
    /// By allocation: the streams that have used it, under a policy that asks.
    users: FxHashMap<u32, SmallVec<[StreamId; 2]>>,
    /// By allocation: the manager's references, and whether the program has let go.
    holds: FxHashMap<u32, (u32, bool)>,
    held_bytes: u64,
    /// By allocation: the stream that its free is to wait for, whatever the policy.
    free_after: FxHashMap<u32, StreamId>,
    /// By allocation: what the sweep knew that dropped the manager's last reference before the
    /// program dropped its own.
    outlived: FxHashMap<u32, Knowledge>,
    callbacks: VecDeque<(u32, Knowledge)>,
    /// The thread that sleeps until a record completes, under a steered schedule.
    watcher: Option<u16>,
}

/// The streams as fences, noting what one call of the manager does with them.
struct Probe<'a> {
    timeline: &'a mut Timeline,
    next_row: u32,
    recorded: Vec<EventId>,
    retired: Vec<u32>,
    teaches: bool,
}

impl Fences for Probe<'_> {
    type Fence = Fence;

    fn create(&mut self) -> Fence {
        (self.timeline.streams.tail(StreamId::DEFAULT), 0, true)
    }

    fn record(&mut self, fence: &mut Fence, stream: StreamId) {
        self.timeline.spend(cost::EVENT_CALL);
        self.timeline.touch(Resource::Queues, Access::Read);
        *fence = (
            self.timeline.streams.tail(stream),
            self.next_row + self.recorded.len() as u32,
            self.teaches,
        );
        self.recorded.push(fence.0);
    }

    fn poll(&mut self, &(event, row, teaches): &Fence) -> FenceStatus {
        self.timeline.overhead += 1;
        self.timeline.note_sweep(event, teaches);
        let is_complete = if teaches {
            self.timeline.observe(event, "a sweep")
        } else {
            self.timeline.has_passed(event)
        };
        self.retired.extend(is_complete.then_some(row));
        if is_complete { FenceStatus::Complete } else { FenceStatus::Pending }
    }
}

type Manager = EventManager<Fence, Item>;

/// The items in the batch, and the sizes of their buffers.
fn batch(stats: ManagerStats) -> (u64, u64) {
    (stats.batch_tensors, stats.batch_bytes - TENSOR_OVERHEAD * stats.batch_tensors)
}

impl Machine {
    /// Applies to later frees. Under [`FreePolicy::Immediate`] uses are not noted, so set it before
    /// the work.
    pub fn set_free_policy(&mut self, policy: FreePolicy) {
        self.touch(Resource::Deferred, Access::Write);
        self.deferred.policy = policy;
    }

    /// Says whether they took effect, which they do only before the manager's first use.
    pub fn set_manager_options(&mut self, options: ManagerOptions) -> bool {
        self.deferred.manager.is_none().then(|| self.deferred.options = options).is_some()
    }

    /// Those that the event manager has, or will have at its first use.
    pub fn manager_options(&self) -> ManagerOptions {
        self.deferred.options
    }

    /// The manager's counts, and the bytes that only it keeps from being freed. `None` before its
    /// first use.
    pub fn manager_stats(&mut self) -> Option<(ManagerStats, u64)> {
        self.touch(Resource::Deferred, Access::Read);
        self.deferred.manager.as_ref().map(|manager| (manager.stats(), self.deferred.held_bytes))
    }

    pub(super) fn note_uses(&mut self, stream: StreamId, kernel: &Kernel) {
        if self.deferred.policy == FreePolicy::Immediate {
            return;
        }
        for buffer in kernel
            .accesses()
            .map(|(view, _)| &view.buffer)
            .filter(|buffer| buffer.place == Place::Device)
        {
            let users = buffer
                .allocation
                .map(|allocation| self.deferred.users.entry(allocation).or_default());
            users
                .into_iter()
                .filter(|users| !users.contains(&stream))
                .for_each(|users| users.push(stream));
        }
    }

    /// When the buffer is freed, it will go to the event manager, behind this stream.
    pub fn free_after_stream(&mut self, buffer: &Buffer, stream: StreamId) {
        self.deferred.free_after.extend(buffer.allocation.map(|allocation| (allocation, stream)));
    }

    /// Applies the policy, and says whether the manager now has the last word on the buffer.
    pub(super) fn defers_free(&mut self, buffer: &Rc<Buffer>) -> bool {
        if buffer.allocation.is_some() {
            self.touch(Resource::Deferred, Access::Read);
        }
        if let Some(stream) =
            buffer.allocation.and_then(|allocation| self.deferred.free_after.remove(&allocation))
        {
            self.then_delete_buffer(stream, buffer);
            return true;
        }
        let Some(allocation) = buffer.allocation.filter(|_| {
            self.deferred.policy != FreePolicy::Immediate || self.deferred.manager.is_some()
        }) else {
            return false;
        };
        if let Some(known) = self.deferred.outlived.remove(&allocation) {
            self.timeline.learn("the tensor's reference count", &known);
        }
        let mut users = self.deferred.users.remove(&allocation).unwrap_or_default();
        match self.deferred.policy {
            FreePolicy::RecordStream => users
                .into_iter()
                .filter(|&user| user != buffer.stream)
                .for_each(|user| self.record_stream(buffer, user)),
            FreePolicy::Manager
                if buffer.place == Place::Device
                    && !self.deferred.holds.contains_key(&allocation)
                    || !users.is_empty() =>
            {
                users.extend(users.is_empty().then_some(buffer.stream));
                users
                    .into_iter()
                    .for_each(|user| self.then_delete_tensors(user, std::slice::from_ref(buffer)));
            }
            _ => {}
        }
        self.let_go(buffer)
    }

    fn let_go(&mut self, buffer: &Buffer) -> bool {
        let Some((allocation, hold)) =
            buffer.allocation.and_then(|id| Some((id, self.deferred.holds.get_mut(&id)?)))
        else {
            return false;
        };
        hold.1 = true;
        self.touch(Resource::Deferred, Access::Write);
        self.deferred.held_bytes += buffer.bytes;
        self.timeline.recorder.let_go(allocation);
        self.record_manager();
        true
    }

    fn hold(&mut self, buffer: &Rc<Buffer>) -> Item {
        buffer
            .allocation
            .into_iter()
            .for_each(|allocation| self.deferred.holds.entry(allocation).or_default().0 += 1);
        Item::Reference(buffer.clone())
    }

    /// The manager keeps a reference to each buffer until the stream has passed its batch.
    pub fn then_delete_tensors(&mut self, stream: StreamId, buffers: &[Rc<Buffer>]) {
        let items: Vec<(Item, u64)> =
            buffers.iter().map(|buffer| (self.hold(buffer), buffer.bytes)).collect();
        if let Some(first) = buffers.iter().find_map(|buffer| buffer.allocation) {
            self.timeline.recorder.deferred(first, buffers.len() as u32);
        }
        let added = (buffers.len() as u64, buffers.iter().map(|buffer| buffer.bytes).sum());
        self.with_manager(DeferralKind::Tensors, added, |manager, probe| {
            manager.then_delete_tensors(probe, stream, items);
            Vec::new()
        });
    }

    /// Gives the manager a buffer that the program will not free itself.
    pub fn then_delete_buffer(&mut self, stream: StreamId, buffer: &Rc<Buffer>) {
        let item = self.hold(buffer);
        self.let_go(buffer);
        self.before_sweep();
        self.with_manager(DeferralKind::Buffer, (1, buffer.bytes), |manager, probe| {
            manager.then_delete_buffer(probe, stream, item).due
        });
    }

    /// `callback` comes back from [`Self::take_callback`] once the stream has passed this point and
    /// a sweep has seen it.
    pub fn then_execute(&mut self, stream: StreamId, callback: u32) {
        self.before_sweep();
        self.with_manager(DeferralKind::Callback, (1, 0), |manager, probe| {
            manager.then_execute(probe, stream, Item::Callback(callback)).due
        });
    }

    /// As [`Self::then_execute`], for a callback that the modelled program would not really have.
    /// No thread learns of the stream's progress through it, so the callback must
    /// [vouch](Self::vouch_for) for what it touches.
    pub fn then_execute_unseen(&mut self, stream: StreamId, callback: u32) {
        self.before_sweep();
        self.with_manager(DeferralKind::Callback, (1, 0), |manager, probe| {
            probe.teaches = false;
            manager.then_execute(probe, stream, Item::Callback(callback)).due
        });
    }

    /// Every access to the buffer so far has ended, and can race with nothing.
    pub fn vouch_for(&mut self, buffer: &Buffer) {
        self.timeline
            .checker
            .iter_mut()
            .for_each(|checker| checker.forget(buffer.address..buffer.address + buffer.bytes));
        buffer
            .allocation
            .into_iter()
            .for_each(|allocation| _ = self.deferred.users.remove(&allocation));
    }

    /// The current thread sweeps the event manager's queue, and releases what is due.
    pub fn sweep(&mut self, sweep: Sweep) {
        self.before_sweep();
        self.with_manager(DeferralKind::Tensors, (0, 0), |manager, probe| {
            manager.sweep(probe, sweep).due
        });
    }

    fn before_sweep(&mut self) {
        self.timeline.settle();
        self.timeline.await_turn(&|| "sweep".to_owned());
        self.timeline.host_work("sweep", cost::EVENT_CALL, None, false);
    }

    /// Releases all that the manager holds, without waiting for the device.
    pub fn shut_down_manager(&mut self) {
        // Had the device got further, the poller might have released some of it first.
        let waiting = self.deferred.manager.iter().flat_map(Manager::waiting);
        waiting.for_each(|&(event, ..)| self.timeline.trace_poll(event));
        self.with_manager(DeferralKind::Tensors, (0, 0), |manager, probe| {
            probe.retired.extend(manager.waiting().map(|&(_, row, _)| row));
            manager.shutdown()
        });
    }

    /// Whether [`Self::take_callback`] would give one.
    pub fn has_callback(&mut self) -> bool {
        self.touch(Resource::Deferred, Access::Read);
        !self.deferred.callbacks.is_empty()
    }

    /// The next callback that is due, for the current thread to run.
    pub fn take_callback(&mut self) -> Option<u32> {
        self.touch(
            Resource::Deferred,
            if self.deferred.callbacks.is_empty() { Access::Read } else { Access::Write },
        );
        let (callback, known) = self.deferred.callbacks.pop_front()?;
        self.timeline.learn("a sweep", &known);
        self.timeline.host_work("callback", cost::EVENT_CALL, None, true);
        Some(callback)
    }

    /// The poller's pause between sweeps. Under a steered schedule time means little, so it sleeps
    /// until a sweep would find something.
    pub fn pause_poller(&mut self) {
        match self.timeline.steering {
            Some(_) => self.deferred.watcher = Some(self.timeline.current),
            None => self.idle(self.deferred.options.polling_delay_usecs().saturating_mul(1_000)),
        }
        self.refresh_watcher();
    }

    /// Ends [`Self::pause_poller`].
    pub fn resume_poller(&mut self) {
        self.deferred.watcher = None;
    }

    fn refresh_watcher(&mut self) {
        if let Some((thread, manager)) = self.deferred.watcher.zip(self.deferred.manager.as_ref()) {
            self.timeline.overhead += manager.stats().queued;
            self.timeline.watch(thread, manager.waiting().map(|&(event, ..)| event).collect());
        }
    }

    /// Makes one call under the manager's lock, then releases what became due. `added` is what the
    /// call hands over.
    fn with_manager(
        &mut self,
        kind: DeferralKind,
        added: (u64, u64),
        call: impl FnOnce(&mut Manager, &mut Probe<'_>) -> Vec<Payload<Item>>,
    ) {
        let manager =
            self.deferred.manager.get_or_insert_with(|| EventManager::new(self.deferred.options));
        self.timeline.learn("the event manager's lock", &self.deferred.known);
        let before = manager.stats();
        let mut probe = Probe {
            timeline: &mut self.timeline,
            next_row: before.records_made as u32,
            recorded: Vec::new(),
            retired: Vec::new(),
            teaches: true,
        };
        let due = call(manager, &mut probe);
        let Probe { recorded, retired, .. } = probe;
        let old = batch(before);
        let left = batch(manager.stats());
        let has_changed = added.0 > 0
            || !due.is_empty()
            || !recorded.is_empty()
            || manager.stats().queued != before.queued;
        self.touch(Resource::ManagerLock, Access::Write);
        self.touch(Resource::Deferred, if has_changed { Access::Write } else { Access::Read });
        for (index, &event) in recorded.iter().enumerate() {
            let contents = match (kind, recorded.len(), index) {
                (DeferralKind::Tensors, 1, _) => {
                    (old.0 + added.0 - left.0, old.1 + added.1 - left.1)
                }
                (DeferralKind::Tensors, _, 0) => old,
                _ => added,
            };
            self.timeline.recorder.enqueued(
                kind,
                contents,
                event.stream,
                self.timeline.streams.op_before(event),
            );
        }
        if !retired.is_empty() {
            self.timeline.recorder.swept(&retired);
        }
        self.deferred.known = self.timeline.knowledge();
        self.record_manager();
        self.refresh_watcher();
        for payload in due {
            match payload {
                Payload::Tensors(items) => items.into_iter().for_each(|item| self.release(item)),
                Payload::Buffer(item) | Payload::Callback(item) => self.release(item),
            }
        }
    }

    fn release(&mut self, item: Item) {
        self.touch(Resource::Deferred, Access::Write);
        match item {
            Item::Callback(callback) => {
                self.deferred.callbacks.push_back((callback, self.deferred.known.clone()))
            }
            Item::Reference(buffer) => {
                match buffer.allocation.and_then(|id| Some((id, self.deferred.holds.remove(&id)?)))
                {
                    Some((id, (count @ 2.., is_let_go))) => {
                        _ = self.deferred.holds.insert(id, (count - 1, is_let_go))
                    }
                    Some((_, (_, true))) => {
                        self.deferred.held_bytes -= buffer.bytes;
                        self.free_now(&buffer).expect("the program let go of it once");
                        self.record_manager();
                    }
                    Some((id, _)) => {
                        _ = self.deferred.outlived.insert(id, self.deferred.known.clone())
                    }
                    None => {}
                }
            }
        }
    }

    fn record_manager(&mut self) {
        if let Some((stats, held_bytes)) = self.manager_stats() {
            self.timeline.recorder.manager_is(stats, self.deferred.options.threshold(), held_bytes);
        }
    }
}
