//! The outer loop. Each instruction is tried in up to three ways: [`super::quick`] for what can
//! neither fail nor call, [`super::plain`] for what need not wait, and [`super::general`].

use super::frame::{Delivery, Frames};
use super::plain::{self, Flow};
use super::{Frame, Vm, general, quick, unwind};
use crate::compile::code::Instruction;
use crate::fault::{Fault, Outcome, Pending};
use crate::ops;
use crate::value::{Value, heap};

/// How a frame gave control back.
pub(crate) enum Exit {
    Returned(Value),
    Yielded(Value),
}

/// Runs a frame and the calls that it makes. `thrown` is raised at the point where it stands.
pub(crate) fn run(vm: &Vm, mut frame: Box<Frame>, thrown: Option<Fault>) -> Pending<'_, Exit> {
    Box::pin(async move {
        frame.enter(vm)?;
        let nested = vm.nest();
        let (_nested, mut fault) = match nested {
            Ok(nested) => (Some(nested), thrown),
            Err(fault) => (None, Some(fault)),
        };
        let mut frames = Frames { top: frame, callers: Vec::new() };
        loop {
            if let Some(fault) = fault.take() {
                unwind::unwind(vm, &mut frames, fault)?;
            }
            if needs_attention(vm)
                && let Err(stop) = Box::pin(attend(vm)).await
            {
                fault = Some(stop);
                continue;
            }
            let watched = vm.is_threaded.get().then(|| watch_before(vm, &frames.top));
            let outcome = match advance(vm, &mut frames) {
                Ok(Flow::Next) => Ok(()),
                Ok(Flow::Wait { call, result_at, delivery }) => match call.await {
                    Ok(result) => plain::deliver(&mut frames.top, result_at, delivery, result),
                    Err(fault) => Err(fault),
                },
                Ok(Flow::General) => Box::pin(general::execute(vm, &mut frames.top)).await,
                Ok(Flow::Return(result)) => {
                    frames.top.leave(vm);
                    frames.top.recycle(vm);
                    return Ok(Exit::Returned(result));
                }
                Ok(Flow::Yield(item)) => {
                    frames.top.suspend(vm);
                    return Ok(Exit::Yielded(item));
                }
                Err(fault) => Err(fault),
            };
            fault = outcome.err();
            if watched == Some(true) && fault.is_none() {
                watch_result(vm, &frames.top);
            }
        }
    })
}

/// Runs instructions until one must wait, or something needs attention. With several threads, it
/// runs one.
#[inline(never)]
fn advance<'vm>(vm: &'vm Vm, frames: &mut Frames) -> Outcome<Flow<'vm>> {
    loop {
        let floor = if vm.is_threaded.get() { i64::MAX } else { vm.pause_at() };
        let code = frames.top.function.code.clone();
        let Some(instruction) = quick::run(vm, &mut frames.top, &code, floor) else {
            return Ok(Flow::Next);
        };
        let flow = plain::execute(vm, frames, &code, instruction)?;
        if !matches!(flow, Flow::Next) || needs_attention(vm) {
            return Ok(flow);
        }
        std::mem::forget(flow);
    }
}

#[inline]
fn needs_attention(vm: &Vm) -> bool {
    heap::has_finalizers() || vm.is_threaded.get() || vm.left.get() <= vm.pause_at()
}

/// Runs finalizers, other threads and the embedder, as far as each is due.
pub(crate) async fn attend(vm: &Vm) -> Outcome<()> {
    ops::run_finalizers(vm).await?;
    vm.take_turns().await?;
    pause_if_due(vm).await
}

/// Checks the budget, and gives the embedder its regular turn.
pub(crate) async fn pause_if_due(vm: &Vm) -> Outcome<()> {
    if vm.take_pause() {
        vm.charge(0)?;
        vm.host().pause(vm).await?;
    }
    Ok(())
}

/// Tells the embedder of the shared variable that the next instruction uses. Says whether that
/// instruction gives a value which another thread may have changed.
fn watch_before(vm: &Vm, frame: &Frame) -> bool {
    use Instruction::*;
    let code = &frame.function.code;
    // Odd, unlike any address.
    let global = |name: u32| 2 * code.names[name as usize].text.symbol() as usize + 1;
    let cell = |slot: u32| match &frame.values[slot as usize] {
        cell @ Value::Cell(_) => cell.address(),
        _ => None,
    };
    let instruction = code.instructions[frame.next as usize];
    match instruction {
        LoadGlobal(name) => vm.host().looks_at(global(name)),
        StoreGlobal(name) => vm.host().changes(global(name)),
        LoadLocal(slot) if let Some(cell) = cell(slot) => vm.host().looks_at(cell),
        StoreLocal(slot) | StoreNaming(slot) if let Some(cell) = cell(slot) => {
            vm.host().changes(cell);
        }
        _ => {}
    }
    matches!(
        instruction,
        LoadGlobal(_) | LoadLocal(_) | GetAttribute(_) | GetItem | Next(_) | Call { .. } | Enter
    )
}

fn watch_result(vm: &Vm, frame: &Frame) {
    if let Some(address) = frame.values.last().and_then(Value::address) {
        vm.host().looks_at(address);
    }
}

/// Runs a frame that is not a generator's.
pub(crate) async fn run_to_end(vm: &Vm, frame: Box<Frame>) -> Outcome {
    let (Exit::Returned(result) | Exit::Yielded(result)) = run(vm, frame, None).await?;
    Ok(result)
}

/// Calls from native code. The callee owns the arguments.
pub(crate) async fn call(vm: &Vm, callee: Value, arguments: crate::Arguments) -> Outcome {
    use super::calls::{Called, start};
    let mut values = arguments.positional;
    values.insert(0, callee);
    let (names, named): (Vec<_>, Vec<_>) = arguments.keywords.into_iter().unzip();
    values.extend(named);
    let result = match start(vm, &mut values, 0, &names)? {
        Called::Done(result) => result,
        Called::Waiting(call) => {
            let _nested = vm.nest()?;
            call.await?
        }
        Called::Frame(frame) if matches!(frame.delivery, Delivery::Instance) => {
            super::calls::check_initializer(&run_to_end(vm, frame).await?)?;
            std::mem::take(&mut values[0])
        }
        Called::Frame(frame) => run_to_end(vm, frame).await?,
    };

    Ok(result)
}
