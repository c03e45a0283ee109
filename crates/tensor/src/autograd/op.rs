//! How an operator tells autograd what it saves, and what its derivative is.

use super::history::Origin;
use super::node::Rule;
use super::saved::{SavedValue, SavedValues};
use super::{Edge, Gradients, Node, Saved};
use crate::prelude::*;
use crate::{Context, ThreadState};
use smallvec::SmallVec;
use std::rc::Rc;

/// One call of an operator that has a derivative of its own.
///
/// ```text
/// let mut op = Op::new("SinBackward0", &[input])?;
/// let x = op.save(input)?;
/// op.finish(|| launch_the_kernel(), move |back| back.grad().mul(back.tensor(x)?.cos()?))
/// ```
pub(crate) struct Op {
    name: &'static str,
    context: Option<Rc<Context>>,
    /// `None` if no input needs a gradient, or grad mode is off.
    edges: Option<Vec<Option<Edge>>>,
    saved: Vec<SavedValue>,
    /// Each ticket that waits for an output, and which.
    saved_outputs: SmallVec<[(Saved, usize); 2]>,
    /// What it writes to, unless that is new.
    target: Option<Tensor>,
    view_of: Option<(Tensor, Origin)>,
    differentiable_outputs: usize,
}

/// The edges of an operator's inputs, if it is to be recorded.
pub(super) fn edges_of(inputs: &[Option<Tensor>]) -> Result<Option<Vec<Option<Edge>>>> {
    let mut tensors = inputs.iter().flatten();
    if !tensors.any(|input| input.requires_grad() && input.context().is_grad_enabled()) {
        return Ok(None);
    }
    inputs.iter().flatten().try_for_each(Tensor::check_view_is_current)?;
    Ok(Some(inputs.iter().map(|input| input.as_ref()?.gradient_edge()).collect()))
}

impl Op {
    /// `name` is that of PyTorch's node. `inputs` are those that can have gradients, in its order.
    pub fn new(name: &'static str, inputs: &[&dyn Source]) -> Result<Self> {
        let inputs: SmallVec<[Option<Tensor>; 3]> = inputs.iter().map(Source::tensor).collect();
        Ok(Self {
            name,
            context: inputs.iter().flatten().next().map(|input| input.context().clone()),
            edges: edges_of(&inputs)?,
            saved: Vec::new(),
            saved_outputs: SmallVec::new(),
            target: None,
            view_of: None,
            differentiable_outputs: usize::MAX,
        })
    }

    /// For an operator on a list of tensors.
    pub fn of_list(name: &'static str, inputs: &[Tensor]) -> Result<Self> {
        Self::new(name, &inputs.iter().map(|input| input as &dyn Source).collect::<Vec<_>>())
    }

    /// Says that it changes its first input in place. Call this before saving anything.
    pub fn in_place(mut self, target: &Tensor) -> Result<Self> {
        target.context().check_can_change(target.is_inference())?;
        if self.is_recorded() {
            target.check_in_place()?;
        }
        self.target = Some(target.clone());
        Ok(self)
    }

    /// Call this before saving anything.
    pub fn to(self, destination: &Destination) -> Result<Self> {
        match destination {
            Destination::New => Ok(self),
            Destination::InPlace(target) => self.in_place(target),
            Destination::Out(out) => {
                if self.is_recorded() || (out.requires_grad() && out.context().is_grad_enabled()) {
                    fail!(
                        Runtime,
                        "{}(): functions with out=... arguments don't support automatic \
                         differentiation, but one of the arguments requires grad.",
                        out.context().thread().borrow().operator
                    );
                }
                self.in_place(out)
            }
        }
    }

    /// Says that its output is a view of this tensor.
    pub fn viewing(self, source: &Tensor) -> Self {
        Self { view_of: Some((source.clone(), Origin::Ordinary)), ..self }
    }

    /// Says that it gives a list of views of this tensor.
    pub fn viewing_in_parts(self, source: &Tensor) -> Self {
        Self { view_of: Some((source.clone(), Origin::OneOfSeveral)), ..self }
    }

    /// Outputs after the first are only by-products, such as statistics or a mask.
    pub fn with_one_differentiable_output(self) -> Self {
        Self { differentiable_outputs: 1, ..self }
    }

    pub fn is_recorded(&self) -> bool {
        self.edges.is_some()
    }

    /// Whether this input needs a gradient.
    pub fn tracks(&self, input: usize) -> bool {
        self.edges.as_ref().is_some_and(|edges| edges[input].is_some())
    }

    /// Keeps a value until the backward pass. One that is about to be overwritten is copied.
    pub fn save(&mut self, value: impl Source) -> Result<Saved> {
        let value = match value.operand().filter(|_| self.is_recorded()) {
            None => SavedValue::Absent,
            Some(Operand::Number(number)) => SavedValue::Number(number),
            Some(Operand::Tensor(tensor)) => match &self.target {
                Some(target) if target.is_same(&tensor) => SavedValue::input(tensor.copy()?)?,
                _ => SavedValue::input(tensor)?,
            },
        };
        self.saved.push(value);
        Ok(Saved(self.saved.len() - 1))
    }

    /// PyTorch saves in the alphabetical order of names, which hooks can see: `other`, then `self`.
    pub fn save_last_first<const N: usize>(
        &mut self,
        values: [&dyn Source; N],
    ) -> Result<[Saved; N]> {
        let mut tickets = [Saved(0); N];
        for (ticket, value) in tickets.iter_mut().zip(values).rev() {
            *ticket = self.save(value)?;
        }
        Ok(tickets)
    }

    /// Keeps a value that only this input's gradient needs.
    pub fn save_for(&mut self, input: usize, value: impl Source) -> Result<Saved> {
        self.save(self.tracks(input).then_some(value))
    }

    pub fn save_output(&mut self, output: usize) -> Saved {
        let ticket = Saved(self.saved.len());
        self.saved.push(SavedValue::Absent);
        self.saved_outputs.push((ticket, output));
        ticket
    }

    /// Runs `forward`, of whose own steps autograd and autocast see nothing. `derivative` gives a
    /// gradient for each input, which is summed and cast to fit it afterwards. It must not capture
    /// a tensor.
    pub fn finish<T: Outputs, G: IntoGradients>(
        mut self,
        forward: impl FnOnce() -> Result<T>,
        derivative: impl Fn(&Backward<'_>) -> Result<G> + 'static,
    ) -> Result<T> {
        let result = {
            let recorded = self.context.as_ref().filter(|_| self.is_recorded());
            let _forward = recorded.and_then(Context::enter_forward);
            let hide = |thread: &mut ThreadState| {
                thread.is_grad_enabled = false;
                thread.autocast.suspend();
            };
            let _hidden = self.context.as_ref().map(|context| context.enter(hide));
            forward()?
        };
        let outputs = result.tensors();
        self.target.iter().for_each(Tensor::bump_version);
        if let Some((source, origin)) = &self.view_of {
            outputs.iter().for_each(|output| output.mark_as_view_of(source, *origin));
        }
        if let Some(edges) = self.edges.take() {
            // A fused kernel makes every gradient. Those that nobody needs are freed at once.
            let formula = move |back: &Backward<'_>| -> Result<Gradients> {
                let mut gradients = derivative(back)?.into_gradients();
                for (gradient, &is_needed) in gradients.iter_mut().zip(back.needed) {
                    *gradient = gradient.take().filter(|_| is_needed);
                }
                Ok(gradients)
            };
            self.record(Rule::Formula(Box::new(formula)), edges, &outputs)?;
        }
        drop(outputs);
        Ok(result)
    }

    /// For an operator whose result needs no gradient, such as a comparison, but which may change
    /// a tensor in place. As in PyTorch, that one keeps its history.
    pub fn untracked(destination: &Destination, forward: impl FnOnce() -> Result) -> Result {
        let Some(target) = destination.tensor() else { return forward() };
        target.context().check_can_change(target.is_inference())?;
        let _hidden = target.context().without_grad();
        forward().inspect(|_| target.bump_version())
    }

    fn record(self, rule: Rule, edges: Vec<Option<Edge>>, outputs: &[&Tensor]) -> Result<()> {
        let is_tracked = |&(index, output): &(usize, &Tensor)| {
            index < self.differentiable_outputs && types::is_differentiable(output.dtype())
        };
        let numbered = outputs.iter().copied().enumerate();
        let tracked: SmallVec<[Option<&Tensor>; 3]> =
            numbered.map(|pair| is_tracked(&pair).then_some(pair.1)).collect();
        let Some(first) = tracked.iter().flatten().next() else { return Ok(()) };
        let node = Rc::new(Node::new(first.context(), self.name.into(), rule, edges, &tracked));
        node.saved.replace(SavedValues(self.saved));
        for (output, tensor) in tracked.iter().enumerate() {
            let edge = Edge { node: node.clone(), output };
            match tensor {
                Some(tensor) if self.target.is_some() => tensor.rebase(edge),
                Some(tensor) => tensor.set_edge(edge),
                None => {}
            }
        }
        for &(ticket, output) in &self.saved_outputs {
            let value = SavedValue::output(outputs[output], output)?;
            node.saved.borrow_mut().0[ticket.0] = value;
        }
        node.note_saved();
        Ok(())
    }
}

/// A kernel that ran outside any [`Op`] has no derivative, which must not pass for a zero one.
pub(crate) fn refuse_derivative(
    name: &'static str,
    inputs: &[&Tensor],
    out: &Tensor,
) -> Result<()> {
    let is_followed = types::is_differentiable(out.dtype())
        && inputs.iter().any(|input| input.requires_grad())
        && out.context().is_grad_enabled();
    if !is_followed {
        return Ok(());
    }
    let inputs: Vec<Tensor> = inputs.iter().copied().cloned().collect();
    let refusal = move |_: &Backward<'_>| -> Result {
        Err(Error::not_modelled(&format!("The derivative of `{name}`"), ""))
    };
    Op::of_list("NotImplemented", &inputs)?.finish(|| Ok(out.clone()), refusal).map(drop)
}

/// What a derivative is given.
pub(crate) struct Backward<'a> {
    pub(super) node: &'a Rc<Node>,
    pub(super) grads: &'a [Option<Tensor>],
    pub(super) needed: &'a [bool],
    /// What unpack hooks gave.
    pub(super) opened: &'a [Option<Tensor>],
}

impl Backward<'_> {
    /// That of the only differentiable output.
    pub fn grad(&self) -> &Tensor {
        self.grads.iter().flatten().next().expect("a node with no gradient is passed over")
    }

    /// One for each output, of which at least one is present.
    pub fn grads(&self) -> &[Option<Tensor>] {
        self.grads
    }

    pub fn needs(&self, input: usize) -> bool {
        self.needed[input]
    }

    /// Computes an input's gradient only if it is needed. PyTorch's nodes take their inputs in the
    /// alphabetical order of their names, so `other` comes before `self`.
    pub fn when(&self, input: usize, gradient: impl FnOnce() -> Result) -> Result<Option<Tensor>> {
        self.needs(input).then(gradient).transpose()
    }

    pub fn tensor(&self, ticket: Saved) -> Result {
        Ok(self.optional(ticket)?.expect("a derivative asks only for what was saved"))
    }

    pub fn optional(&self, ticket: Saved) -> Result<Option<Tensor>> {
        Ok(self.node.unpack(ticket, self.opened)?.tensor())
    }

    pub fn operand(&self, ticket: Saved) -> Result<Operand> {
        Ok(self
            .node
            .unpack(ticket, self.opened)?
            .expect("a derivative asks only for what was saved"))
    }
}

pub(crate) trait Outputs {
    fn tensors(&self) -> SmallVec<[&Tensor; 3]>;
}

impl Outputs for Tensor {
    fn tensors(&self) -> SmallVec<[&Tensor; 3]> {
        SmallVec::from_slice(&[self])
    }
}

impl<const N: usize> Outputs for [Tensor; N] {
    fn tensors(&self) -> SmallVec<[&Tensor; 3]> {
        self.iter().collect()
    }
}

impl Outputs for Vec<Tensor> {
    fn tensors(&self) -> SmallVec<[&Tensor; 3]> {
        self.iter().collect()
    }
}

pub(crate) trait IntoGradients {
    fn into_gradients(self) -> Gradients;
}

impl IntoGradients for Tensor {
    fn into_gradients(self) -> Gradients {
        vec![Some(self)]
    }
}

impl<const N: usize> IntoGradients for [Option<Tensor>; N] {
    fn into_gradients(self) -> Gradients {
        self.into()
    }
}

impl IntoGradients for Gradients {
    fn into_gradients(self) -> Gradients {
        self
    }
}
