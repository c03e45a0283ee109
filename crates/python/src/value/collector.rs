//! Finding and freeing what only reference cycles keep alive.

use super::Value;
use super::heap::{Counted, Finalizer, all_tracked, as_value, counted, downgrade};
use super::heap::{has_finalizers, release, schedule};
use rustc_hash::FxHashMap;
use std::any::Any;
use std::rc::{Rc, Weak};

type Traverse = Rc<dyn Fn(&mut Visitor<'_>)>;

/// Something with a reference count, through which a cycle can pass.
#[derive(Clone)]
enum Node {
    Value(Value),
    Shared(Weak<dyn Any>, Traverse),
}

impl Node {
    /// Those from anything but the collector.
    fn references(&self) -> usize {
        match self {
            Self::Value(value) => counted(value).map_or(0, |counted| counted.references - 1),
            Self::Shared(weak, _) => weak.strong_count(),
        }
    }
}

#[derive(Default)]
struct Graph {
    nodes: Vec<Node>,
    /// By address.
    indices: FxHashMap<usize, usize>,
    work: u64,
}

impl Graph {
    fn index_of(&mut self, address: usize, node: impl FnOnce() -> Node) -> usize {
        *self.indices.entry(address).or_insert_with(|| {
            self.nodes.push(node());
            self.nodes.len() - 1
        })
    }
}

/// Is shown the references that a [`crate::Payload`] owns.
pub struct Visitor<'a> {
    graph: &'a mut Graph,
    children: Vec<usize>,
}

impl Visitor<'_> {
    /// One reference to a value.
    pub fn value(&mut self, value: &Value) {
        self.graph.work += 1;
        if let Some(Counted { address, .. }) = counted(value) {
            self.children.push(self.graph.index_of(address, || Node::Value(value.clone())));
        }
    }

    /// One reference to Rust data that others may share. `traverse` is called for it once, later.
    pub fn shared<T: Any>(&mut self, shared: &Rc<T>, traverse: fn(&T, &mut Visitor<'_>)) {
        self.graph.work += 1;
        let node = || {
            let weak = Rc::downgrade(shared);
            let erased = weak.clone() as Weak<dyn Any>;
            let traverse = move |visitor: &mut Visitor<'_>| {
                weak.upgrade().iter().for_each(|shared| traverse(shared, visitor));
            };
            Node::Shared(erased, Rc::new(traverse))
        };
        self.children.push(self.graph.index_of(Rc::as_ptr(shared).addr(), node));
    }

    pub(crate) fn values<'a>(&mut self, values: impl IntoIterator<Item = &'a Value>) {
        values.into_iter().for_each(|value| self.value(value));
    }

    /// One reference to each.
    pub(crate) fn each<T: Clone + Into<Value>>(&mut self, shared: impl IntoIterator<Item = T>) {
        shared.into_iter().for_each(|shared| self.value(&shared.into()));
    }

    fn contents(&mut self, value: &Value) {
        match value {
            Value::Tuple(tuple) => self.values(&tuple.items),
            Value::List(list) => self.values(&*list.items.borrow()),
            Value::Dict(dict) => dict.for_each(|key, value| self.values([key, value])),
            Value::Set(set) | Value::FrozenSet(set) => set.for_each(|member| self.value(member)),
            Value::Slice(slice) => self.values(slice.parts()),
            Value::Method(method) => self.values([&method.function, &method.receiver]),
            Value::Function(function) => {
                self.values(function.defaults.borrow().iter().chain(&function.cells));
                let dicts = [Some(&function.globals), function.details.get(), function.dict.get()];
                self.each(dicts.into_iter().flatten().cloned());
            }
            Value::Class(class) => {
                self.each([class.dict.clone()]);
                self.each(
                    class.bases.iter().chain(&class.ancestors).chain(&class.metaclass).cloned(),
                );
            }
            Value::Object(object) => object.traverse(self),
            Value::Iterator(iterator) => self.value(&iterator.source.borrow()),
            Value::Generator(generator) => {
                generator.frame.borrow().iter().for_each(|frame| frame.traverse(self));
            }
            Value::Cell(cell) => self.value(&cell.0.borrow()),
            _ => {}
        }
    }
}

/// Drops what a container holds.
pub(super) fn clear(container: &Value) {
    match container {
        Value::List(list) => list.clear(),
        Value::Dict(dict) => dict.clear(),
        Value::Set(set) => set.clear(),
        Value::Class(class) => class.clear(),
        Value::Object(object) => object.clear(),
        Value::Generator(generator) => release(generator.frame.take()),
        Value::Cell(cell) => release(cell.0.take()),
        _ => {}
    }
}

/// What only cycles keep alive, and the work of finding it. As in CPython, a node is held from
/// outside if its count exceeds the references that other nodes have to it.
fn find_garbage() -> (Vec<Value>, u64) {
    let mut graph = Graph::default();
    Visitor { graph: &mut graph, children: Vec::new() }.values(&all_tracked());
    let mut children: Vec<Vec<usize>> = Vec::new();
    while let Some(parent) = graph.nodes.get(children.len()).cloned() {
        let mut visitor = Visitor { graph: &mut graph, children: Vec::new() };
        match parent {
            Node::Value(value) => visitor.contents(&value),
            Node::Shared(_, traverse) => traverse(&mut visitor),
        }
        children.push(visitor.children);
    }

    let mut outside: Vec<usize> = graph.nodes.iter().map(Node::references).collect();
    children.iter().flatten().for_each(|&child| outside[child] = outside[child].wrapping_sub(1));
    let mut reached: Vec<bool> = outside.iter().map(|&references| references > 0).collect();
    let mut frontier: Vec<usize> = (0..reached.len()).filter(|&node| reached[node]).collect();
    while let Some(node) = frontier.pop() {
        let is_new = |&&child: &&usize| !std::mem::replace(&mut reached[child], true);
        frontier.extend(children[node].iter().filter(is_new));
    }

    let work = graph.work + 8 * reached.len() as u64;
    let garbage = graph.nodes.into_iter().zip(reached).filter_map(|node| match node {
        (Node::Value(value), false) => Some(value),
        _ => None,
    });
    (garbage.collect(), work)
}

/// What a collection did.
pub(crate) struct Collection {
    pub work: u64,
    /// `None` if finalizers must run first. Collect again after they have.
    pub freed: Option<u64>,
}

/// Frees what only cycles keep alive.
pub(crate) fn collect_cycles() -> Collection {
    let (mut garbage, work) = find_garbage();
    for value in &garbage {
        match value {
            Value::Object(object) if object.needs_finalizing() => {
                schedule(Finalizer::Object(object.clone()));
            }
            Value::Generator(generator) if generator.needs_closing() => {
                schedule(Finalizer::Generator(generator.clone()));
            }
            _ => {}
        }
    }
    if has_finalizers() {
        return Collection { work, freed: None };
    }
    let freed = Some(garbage.len() as u64);
    // Holding the rest weakly lets each cycle fall apart in its own order once it is cut.
    let weak: Vec<Weak<dyn Any>> = garbage.drain(..).filter_map(|it| downgrade(&it)).collect();
    weak.iter().filter_map(Weak::upgrade).filter_map(as_value).for_each(|value| clear(&value));
    Collection { work, freed }
}
