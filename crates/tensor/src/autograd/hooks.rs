//! The program's functions that see a tensor's gradient, and finding them for a cycle collector.

use super::node::Rule;
use super::{Foreign, Node};
use crate::prelude::*;
use std::cell::RefCell;
use std::rc::{Rc, Weak};

/// Empty once it is removed.
pub(super) struct Hook(RefCell<Option<Foreign>>);

impl Hook {
    pub fn function(&self) -> Option<Foreign> {
        self.0.borrow().clone()
    }
}

pub struct HookHandle(Weak<Hook>);

impl HookHandle {
    pub fn remove(&self) {
        drop(self.0.upgrade().map(|hook| hook.0.take()));
    }
}

impl Tensor {
    fn new_hook(&self, function: Foreign) -> Result<(Rc<Hook>, HookHandle)> {
        if !self.requires_grad() {
            fail!(Runtime, "cannot register a hook on a tensor that doesn't require gradient");
        }
        self.context().watch_for_cycles(self);
        let hook = Rc::new(Hook(RefCell::new(Some(function))));
        let handle = HookHandle(Rc::downgrade(&hook));
        Ok((hook, handle))
    }

    /// The function is given each gradient of this tensor, and may replace it.
    pub fn register_hook(&self, function: Foreign) -> Result<HookHandle> {
        let (hook, handle) = self.new_hook(function)?;
        match self.grad_fn() {
            Some(edge) => edge.node.hooks.borrow_mut().push((edge.output, hook)),
            None => self.history().borrow_mut().hooks.push(hook),
        }
        Ok(handle)
    }

    /// The function is given this leaf whenever its `grad` has been added to.
    pub fn register_post_accumulate_grad_hook(&self, function: Foreign) -> Result<HookHandle> {
        let (hook, handle) = self.new_hook(function)?;
        if !self.is_leaf() {
            fail!(Runtime, "post accumulate grad hooks cannot be registered on non-leaf tensors");
        }
        self.history().borrow_mut().hooks_after_accumulating.push(hook);
        Ok(handle)
    }

    /// Visits the program's objects that would die with this handle. As in PyTorch, it looks no
    /// further than the tensor's own node.
    pub fn visit_owned(&self, visit: &mut dyn FnMut(&Foreign)) {
        if !self.is_sole_handle() {
            return;
        }
        let history = self.history().borrow();
        let own = history.hooks.iter().chain(&history.hooks_after_accumulating);
        own.for_each(|hook| hook.0.borrow().iter().for_each(&mut *visit));
        if let Some(edge) = history.edge.as_ref().filter(|edge| Rc::strong_count(&edge.node) == 1) {
            edge.node.visit_owned(visit);
        }
    }
}

impl Node {
    fn visit_owned(&self, visit: &mut dyn FnMut(&Foreign)) {
        for (_, hook) in self.hooks.borrow().iter() {
            hook.0.borrow().iter().for_each(&mut *visit);
        }
        if let Rule::Foreign(function) = &self.rule {
            visit(function);
        }
    }

    /// The hooks of its outputs, in the order that they run.
    pub(super) fn output_hooks(&self) -> Vec<(usize, Rc<Hook>)> {
        match self.leaf() {
            Some(leaf) => {
                leaf.history().borrow().hooks.iter().map(|hook| (0, hook.clone())).collect()
            }
            None => self.hooks.borrow().clone(),
        }
    }
}
