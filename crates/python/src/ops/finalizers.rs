//! Running the code that is due because objects have died.

use super::{call_special, close_generator};
use crate::fault::{Outcome, Pending};
use crate::objects::weak;
use crate::value::collector;
use crate::value::heap::{self, Finalizer};
use crate::vm::Vm;

/// The interpreter does this between instructions. A native that drops objects in a loop can do it
/// sooner.
pub async fn run_finalizers(vm: &Vm) -> Outcome<()> {
    while heap::has_finalizers() {
        for finalizer in heap::take_finalizers() {
            match run(vm, finalizer).await {
                Ok(()) => vm.take_turns().await?,
                Err(fault) if fault.is_exception() => vm.host().note(
                    "An exception in `__del__`, or in closing a generator, was ignored, as in \
                     Python.",
                ),
                refusal => return refusal,
            }
        }
    }
    Ok(())
}

fn run(vm: &Vm, finalizer: Finalizer) -> Pending<'_, ()> {
    Box::pin(async move {
        match finalizer {
            Finalizer::Object(object) if object.extras().is_finalized.replace(true) => Ok(()),
            Finalizer::Object(object) => {
                call_special(vm, &object.into(), "__del__", []).await.map(drop)
            }
            Finalizer::Generator(generator) => {
                let closed = close_generator(vm, &generator).await;
                // One that ignores being closed would otherwise be closed again for ever.
                generator.frame.take();
                closed
            }
            Finalizer::WeakCallback(reference) => weak::call_back(vm, reference).await,
        }
    })
}

/// `gc.collect`: frees what only cycles keep alive, and gives how many objects that was.
pub async fn collect_garbage(vm: &Vm) -> Outcome<u64> {
    loop {
        run_finalizers(vm).await?;
        let collection = collector::collect_cycles();
        vm.charge(collection.work)?;
        if let Some(freed) = collection.freed {
            return Ok(freed);
        }
    }
}
