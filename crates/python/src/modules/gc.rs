//! `gc`.

use crate::embedder::Library;
use crate::fault::Outcome;
use crate::vm::Vm;
use crate::{natives, ops, raise};
use std::cell::Cell;

pub(super) const GC: Library = Library::new().members(&[FUNCTIONS]);

#[derive(Default)]
struct Switch {
    is_off: Cell<bool>,
}

natives!(
    const FUNCTIONS: Natives;

    /// Frees objects that only reference cycles keep alive. Nothing else frees them here.
    async fn collect(vm: &Vm, #[default(2)] generation: i64) -> Outcome<u64> {
        if !(0..=2).contains(&generation) {
            return raise!(ValueError, "invalid generation");
        }
        ops::collect_garbage(vm).await
    }

    /// Only changes what `isenabled` says: there is no automatic collection.
    fn enable(vm: &Vm) -> Outcome<()> {
        vm.state::<Switch>().is_off.set(false);
        Ok(())
    }

    /// Only changes what `isenabled` says: there is no automatic collection.
    fn disable(vm: &Vm) -> Outcome<()> {
        vm.state::<Switch>().is_off.set(true);
        Ok(())
    }

    fn isenabled(vm: &Vm) -> Outcome<bool> {
        Ok(!vm.state::<Switch>().is_off.get())
    }
);
