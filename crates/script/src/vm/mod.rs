//! The interpreter. It is a future, so that it can pause wherever the host must wait for a real GPU or for its user.

mod attributes;
mod budget;
mod calls;
mod compare;
mod exceptions;
mod frame;
mod instructions;
mod items;
mod iterate;
mod naming;
mod operators;
mod quick;
mod threads;
mod traceback;

pub(crate) use budget::cost;
pub(crate) use calls::Arguments;
pub(crate) use frame::Frame;
pub(crate) use threads::{Duty, Monitor};

use crate::compile::code::{Program, Site};
use crate::fault::{Fault, Outcome};
use crate::torch::Runtime;
use crate::value::heap::{self, Remains};
use crate::value::{Class, Dict, Value};
use crate::{Host, Options};
use budget::Budget;
use rustc_hash::FxHashMap;
use std::cell::{Cell, RefCell};
use std::pin::Pin;
use std::rc::Rc;

pub(crate) type Pending<'a, T = Value> = Pin<Box<dyn Future<Output = Outcome<T>> + 'a>>;

pub(crate) struct Vm {
    globals: RefCell<Vec<Value>>,
    global_names: Vec<Rc<str>>,
    /// What each global name means while the program has not bound it.
    builtins: Vec<Value>,
    classes: FxHashMap<&'static str, Rc<Class>>,
    pub environ: Rc<Dict>,
    pub runtime: Runtime,
    pub host: Option<Rc<dyn Host>>,
    budget: Budget,
    threads: threads::Threads,
    /// The place now being executed.
    pub site: Cell<Site>,
    /// How many of the program's calls are in progress.
    depth: Cell<u32>,
    /// Those calls, outermost first, and then any that have ended.
    calls: RefCell<Vec<traceback::Call>>,
    /// How many times the interpreter has called back into itself.
    nesting: Cell<u32>,
}

/// What the outer loop does after an instruction.
enum Flow {
    Continue,
    Enter(Frame),
    Return(Value),
    Yield(Value),
}

/// How a frame gave control back. One that yielded comes back too.
pub(crate) enum Exit {
    Returned(Value),
    Yielded(Value, Frame),
}

impl Vm {
    pub fn new(program: &Program, options: &Options) -> Self {
        let classes = exceptions::builtin_classes();
        let builtin =
            |name: &Rc<str>| match (classes.get(&**name), crate::library::find("builtins", name)) {
                (Some(class), _) if !exceptions::belongs_to_torch(name) => {
                    Value::Class(class.clone())
                }
                (_, Some(native)) => Value::Native(native),
                _ if &**name == "__name__" => "__main__".into(),
                _ if &**name == "NotImplemented" => Value::NotImplemented,
                _ => Value::Unbound,
            };
        Self {
            globals: RefCell::new(vec![Value::Unbound; program.globals.len()]),
            global_names: program.globals.clone(),
            builtins: program.globals.iter().map(builtin).collect(),
            classes,
            environ: Dict::new(),
            runtime: Runtime::new(options),
            host: options.host.clone(),
            budget: Budget::new(options.max_steps),
            threads: Default::default(),
            site: Cell::default(),
            depth: Cell::new(0),
            calls: RefCell::default(),
            nesting: Cell::new(0),
        }
    }

    /// Runs a frame and the calls that it makes. `thrown` is raised at the point where the frame stands.
    pub fn run(&self, frame: Frame, thrown: Option<Fault>) -> Pending<'_, Exit> {
        Box::pin(async move {
            let _nested = self.nest()?;
            let (depth, site) = (self.depth.get(), self.site.get());
            let exit = self.run_frames(frame, thrown).await;
            self.depth.set(depth);
            if depth > 0 {
                self.site.set(site);
            }
            exit
        })
    }

    async fn run_frames(&self, first: Frame, mut thrown: Option<Fault>) -> Outcome<Exit> {
        self.note_call(&first, self.depth.get());
        let (mut frames, outside) = (vec![first], self.depth.get());
        loop {
            self.depth.set(outside + frames.len() as u32);
            let flow = match thrown.take() {
                Some(fault) => Err(fault),
                None => self.advance(&mut frames).await,
            };
            match flow {
                Ok(Flow::Continue) => {}
                Ok(Flow::Enter(frame)) => {
                    self.note_call(&frame, outside + frames.len() as u32);
                    frames.push(frame);
                }
                Ok(Flow::Yield(value)) => return Ok(Exit::Yielded(value, frames.swap_remove(0))),
                Ok(Flow::Return(value)) => {
                    let value = frames
                        .pop()
                        .and_then(|mut frame| frame.constructing.take())
                        .unwrap_or(value);
                    let Some(caller) = frames.last_mut() else { return Ok(Exit::Returned(value)) };
                    caller.stack.push(value);
                    self.site.set(caller.site());
                }
                Err(fault) => self.unwind(&mut frames, fault)?,
            }
        }
    }

    /// Runs the top frame up to and including its next instruction that is not a quick one.
    async fn advance(&self, frames: &mut [Frame]) -> Outcome<Flow> {
        let (frame, callers) = frames.split_last_mut().expect("the loop ends with its last frame");
        loop {
            if heap::has_remains() {
                Box::pin(self.bury()).await?;
            }
            if self.threads.are_several() {
                Box::pin(self.take_turns()).await;
            }
            if self.budget.needs_attention() {
                Box::pin(self.breathe()).await?;
            }
            let instruction = self.run_quick(frame);
            self.site.set(frame.site());
            if let Some(instruction) = instruction {
                match self.execute(instruction, frame, callers).await? {
                    Flow::Continue => {}
                    flow => return Ok(flow),
                }
            }
        }
    }

    /// Frees the memory of dead tensors and gives dead objects their last word.
    pub async fn bury(&self) -> Outcome<()> {
        for remains in std::iter::from_fn(|| heap::has_remains().then(heap::take_remains)).flatten()
        {
            let outcome = match remains {
                Remains::Storage(buffer) => self.release(&buffer),
                Remains::Generator(generator) => self.close_generator(&generator).await,
                Remains::Instance(instance) if instance.finalized.replace(true) => Ok(()),
                Remains::Instance(instance) => {
                    self.call_special(&Value::Instance(instance), "__del__", []).await.map(drop)
                }
            };
            // Python only warns of an exception in a finalizer.
            match outcome {
                Err(fault) if self.exception_of(&fault).is_none() => return Err(fault),
                Err(_) => self
                    .runtime
                    .note("An exception in `__del__`, or in closing a generator, was ignored, as in Python."),
                Ok(()) => self.take_turns().await,
            }
        }
        Ok(())
    }
}
