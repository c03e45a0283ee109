//! Streams and events.

use super::handle::{Device, Handle};
use crate::fault::{Outcome, raise};
use crate::library::{Args, Entry, function, property, waiting};
use crate::value::Value;
use crate::vm::{Vm, cost};
use millpond_core::alloc::StreamId;
use millpond_gpu_sim::Event;
use std::cell::Cell;

const STREAMS_PER_POOL: u32 = 32;

pub(super) const ENTRIES: &[Entry] = &[
    function(
        "torch.cuda: Stream",
        "device=None, priority=0",
        "The next of a pool of 32 streams. A negative priority draws on a second pool, but runs no sooner.",
        |vm, a| {
            a["device"].names_the_gpu()?;
            let pool = usize::from(a["priority"].int_or(0)? < 0);
            let made = vm.runtime.streams_made[pool].replace(vm.runtime.streams_made[pool].get().wrapping_add(1));
            stream_value(vm, StreamId(1 + pool as u32 * STREAMS_PER_POOL + made % STREAMS_PER_POOL))
        },
    )
    .constructor(),
    function(
        "torch.cuda: current_stream default_stream",
        "device=None",
        "The stream that work now goes to, or stream 0.",
        |vm, a| {
            a["device"].names_the_gpu()?;
            stream_value(vm, if a.name() == "current_stream" { vm.current_stream() } else { StreamId::DEFAULT })
        },
    ),
    function(
        "torch.cuda: stream",
        "stream",
        "A context in which work and allocations go to this stream. A stream is such a context itself.",
        |vm, a| {
            vm.charge(cost::OBJECT)?;
            Ok(Handle::StreamContext(a[0].given().map(Value::stream).transpose()?).into())
        },
    ),
    function("torch.cuda: set_stream", "stream", "Makes a stream the current one.", |vm, a| {
        let (stream, mut streams) = (a[0].stream()?, vm.runtime.streams.borrow_mut());
        streams.pop();
        streams.push(stream);
        Ok(Value::None)
    }),
    function("Stream StreamContext: __enter__", "self", "", |vm, a| {
        let (stream, result) = match a[0].handle() {
            Some(Handle::StreamContext(stream)) => (stream.unwrap_or(vm.current_stream()), Value::None),
            _ => (a[0].stream()?, a[0].clone()),
        };
        vm.runtime.streams.borrow_mut().push(stream);
        Ok(result)
    }),
    function("Stream StreamContext: __exit__", "self, *details", "", |vm, _| {
        vm.runtime.streams.borrow_mut().pop();
        Ok(Value::None)
    }),
    function(
        "Stream: wait_stream",
        "self, stream",
        "Makes later work on this stream wait for all that is now queued on the other.",
        |vm, a| {
            let (waiter, other, mut machine) = (a[0].stream()?, a[1].stream()?, vm.machine());
            let event = machine.record_event(other);
            machine.wait_event(waiter, event);
            Ok(Value::None)
        },
    ),
    function(
        "Stream: wait_event",
        "self, event",
        "Makes later work on this stream wait for the event's latest record.",
        |vm, a| wait(vm, a[0].stream()?, &a[1]),
    ),
    function("Stream: record_event", "self, event=None", "Records an event, new or given, on this stream.", |vm, a| {
        let event = a[1].given().cloned().unwrap_or_else(|| new_event(false));
        record(vm, &event, a[0].stream()?).map(|_| event)
    }),
    waiting("Stream: synchronize", "self", "Stops the host until this stream is idle.", |vm, a| {
        Box::pin(async {
            vm.wait_for_stream(a[0].stream()?, "");
            vm.await_due_checks().await.map(Value::from)
        })
    }),
    function("Stream: query", "self", "Whether this stream is idle. Asking takes time.", |vm, a| {
        let tail = vm.machine().tail(a[0].stream()?);
        query(vm, Some(tail))
    }),
    property("Stream: cuda_stream stream_id", "The stream's number, as the views show it.", |_, a| {
        Ok(u64::from(a[0].stream()?.0).into())
    }),
    property("Stream Event: device", "The GPU.", |_, _| Ok(Handle::Device(Device::Cuda { has_index: true }).into())),
    function(
        "torch.cuda: Event",
        "enable_timing=False, blocking=False",
        "A marker that can be put in a stream.",
        |vm, a| vm.charge(cost::OBJECT).map(|()| new_event(a[0].flag())),
    )
    .constructor(),
    function(
        "Event: record",
        "self, stream=None",
        "Puts the event after all that is queued on the stream.",
        |vm, a| record(vm, &a[0], stream_or_current(vm, a)?),
    ),
    function("Event: wait", "self, stream=None", "As `stream.wait_event(self)`.", |vm, a| {
        wait(vm, stream_or_current(vm, a)?, &a[0])
    }),
    function("Event: query", "self", "Whether its latest record has completed. Asking takes time.", |vm, a| {
        query(vm, parts(&a[0])?.1.get())
    }),
    waiting("Event: synchronize", "self", "Stops the host until its latest record has completed.", |vm, a| {
        Box::pin(async {
            parts(&a[0])?.1.get().into_iter().for_each(|event| vm.machine().wait("an event", &[event]));
            vm.await_due_checks().await.map(Value::from)
        })
    }),
    function(
        "Event: elapsed_time",
        "self, end_event",
        "The modelled milliseconds between two completed events.",
        elapsed_time,
    ),
    waiting("torch.cuda: synchronize", "device=None", "Stops the host until every stream is idle.", |vm, a| {
        Box::pin(async {
            a["device"].names_the_gpu()?;
            let tails = vm.machine().tails();
            vm.machine().wait("the whole device", &tails);
            vm.await_due_checks().await.map(Value::from)
        })
    }),
    function(
        "torch.cuda: _sleep",
        "cycles",
        "Keeps the current stream busy for this many cycles, at 1.4 GHz. The host goes on.",
        |vm, a| {
            let cycles = a[0].int()?.max(0) as u64;
            vm.machine().spin(vm.current_stream(), cycles);
            vm.after_launch();
            Ok(Value::None)
        },
    ),
    function("torch.cuda: is_available", "", "Always `True`.", |_, _| Ok(true.into())),
    function("torch.cuda: device_count current_device", "", "1 and 0: there is one GPU.", |_, a| {
        Ok(Value::Int((a.name() == "device_count").into()))
    }),
    function("torch.cuda: init set_device ipc_collect", "device=None", "No effect.", |_, a| {
        a[0].names_the_gpu().map(Value::from)
    }),
    function("torch.cuda: device", "device", "A context with no effect.", |_, a| {
        a[0].names_the_gpu().map(|()| Handle::Inert.into())
    }),
    function("torch.cuda: get_device_name", "device=None", "A name that says it is simulated.", |_, a| {
        a[0].names_the_gpu().map(|()| "Millpond simulated GPU".into())
    }),
    function(
        "torch.cuda.nvtx: range range_push range_pop mark",
        "message=''",
        "No effect; `range` is a context.",
        |_, a| Ok(if a.name() == "range" { Handle::Inert.into() } else { Value::None }),
    ),
];

fn stream_value(vm: &Vm, stream: StreamId) -> Outcome {
    vm.charge(cost::OBJECT).map(|()| Handle::Stream(stream).into())
}

fn stream_or_current(vm: &Vm, a: &Args) -> Outcome<StreamId> {
    a["stream"].given().map_or(Ok(vm.current_stream()), Value::stream)
}

fn new_event(is_timed: bool) -> Value {
    Handle::Event { is_timed, latest: Cell::new(None) }.into()
}

fn parts(event: &Value) -> Outcome<(bool, &Cell<Option<Event>>)> {
    match event.handle() {
        Some(Handle::Event { is_timed, latest }) => Ok((*is_timed, latest)),
        _ => raise!(TypeError, "expected a torch.cuda.Event, not {}", event.type_name()),
    }
}

fn record(vm: &Vm, event: &Value, stream: StreamId) -> Outcome {
    parts(event)?.1.set(Some(vm.machine().record_event(stream)));
    Ok(Value::None)
}

/// An event that was never recorded counts as complete.
fn wait(vm: &Vm, stream: StreamId, event: &Value) -> Outcome {
    if let Some(event) = parts(event)?.1.get() {
        vm.machine().wait_event(stream, event);
    }
    Ok(Value::None)
}

fn query(vm: &Vm, event: Option<Event>) -> Outcome {
    Ok(event.is_none_or(|event| vm.machine().query(event)).into())
}

fn elapsed_time(vm: &Vm, a: &Args) -> Outcome {
    let ((true, start), (true, end)) = (parts(&a[0])?, parts(&a[1])?) else {
        return raise!(
            ValueError,
            "Both events must be created with argument 'enable_timing=True'."
        );
    };
    let Some((start, end)) = start.get().zip(end.get()) else {
        return raise!(ValueError, "Both events must be recorded before calculating elapsed time.");
    };
    let mut machine = vm.machine();
    match [start, end]
        .map(|event| machine.query(event).then(|| machine.completed_at(event)).flatten())
    {
        [Some(start), Some(end)] => Ok(((end as f64 - start as f64) / 1e6).into()),
        _ => raise!(RuntimeError, "Both events must be completed before calculating elapsed time."),
    }
}
