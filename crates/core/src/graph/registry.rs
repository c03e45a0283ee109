//! Which operator requests what.

use super::ResourceKind::{self, DropoutState, ParallelRandom, Random, Temp};
use super::{AttachError, Mode, Node, Placement};
use std::collections::BTreeMap;
use std::rc::Rc;

type PlainRule = Rc<dyn Fn(&Node) -> Vec<ResourceKind>>;
/// What an operator requests, given its node, its context and its dispatch mode.
pub type ExtendedRule = Rc<dyn Fn(&Node, Placement) -> Vec<ResourceKind>>;

/// How one operator says what it requests. [`Registry::always`] gives it a plain rule.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Rules {
    plain: Option<PlainRule>,
    /// MXNet's `FResourceRequestEx`. Beside a plain rule it wins in 1.9, and is an error in 1.3.
    pub extended: Option<ExtendedRule>,
}

/// The MXNet release whose rules apply. Both are built without Intel's libraries, and with cuDNN.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Release {
    /// 1.3.0.
    #[default]
    V1_3,
    /// 1.9.1, in which what `Dropout` and `RNN` request depends on the context.
    V1_9,
}

/// The rules of every known operator, by name.
#[derive(Clone)]
pub struct Registry {
    release: Release,
    operators: BTreeMap<String, Rules>,
}

const NOTHING: &str = "FullyConnected _backward_FullyConnected BatchNorm _backward_BatchNorm \
    Concat Flatten Pooling Activation _backward_Pooling _backward_Activation _backward_Dropout \
    softmax relu transpose broadcast_add Reshape";
const TEMP: &str = "Convolution _backward_Convolution Deconvolution LayerNorm dot batch_dot sum \
    mean topk sort argsort Embedding elemwise_add cast_storage RNN";
const ALIASES: [(&str, &str); 6] = [
    ("elemwise_add", "_Plus _plus _add"),
    ("Concat", "concat"),
    ("Flatten", "flatten"),
    ("Reshape", "reshape"),
    ("broadcast_add", "broadcast_plus"),
    ("_linalg_inverse", "linalg_inverse"),
];

/// The name that an alias stands for.
pub(super) fn canonical(op: &str) -> &str {
    ALIASES
        .iter()
        .find(|(_, aliases)| aliases.split(' ').any(|alias| alias == op))
        .map_or(op, |(name, _)| name)
}

fn later_dropout(node: &Node, placement: Placement) -> Vec<ResourceKind> {
    match node.real("p").unwrap_or(0.5) {
        0.0 => Vec::new(),
        p if placement.context.is_gpu()
            && p < 1.0
            && !node.flag("cudnn_off")
            && node.numbers("axes").is_empty() =>
        {
            vec![DropoutState]
        }
        _ => vec![ParallelRandom],
    }
}

fn later_rnn(node: &Node, placement: Placement) -> Vec<ResourceKind> {
    match node.real("p").unwrap_or(0.0) {
        _ if !placement.context.is_gpu() => vec![Random],
        p if p > 0.0 && p < 1.0 => vec![Temp, DropoutState],
        _ => vec![Temp],
    }
}

impl Registry {
    /// With the rules of that release's common operators.
    pub fn new(release: Release) -> Self {
        let mut registry = Self { release, operators: BTreeMap::new() };
        NOTHING.split_whitespace().for_each(|op| _ = registry.rules(op));
        TEMP.split_whitespace().for_each(|op| registry.always(op, vec![Temp]));
        registry.always("Dropout", vec![ParallelRandom]);
        for distribution in ["uniform", "normal", "gamma", "exponential", "poisson"] {
            for family in ["random", "sample"] {
                registry.always(&format!("_{family}_{distribution}"), vec![ParallelRandom, Temp]);
            }
        }
        ["_sample_multinomial", "_shuffle"]
            .into_iter()
            .for_each(|op| registry.always(op, vec![Random, Temp]));
        if release == Release::V1_9 {
            ["_backward_FullyConnected", "_linalg_inverse"]
                .into_iter()
                .for_each(|op| registry.always(op, vec![Temp]));
            registry.rules("Dropout").extended = Some(Rc::new(later_dropout));
            registry.rules("RNN").extended = Some(Rc::new(later_rnn));
        }
        registry
    }

    /// An operator's rules, to read or change. This makes it known.
    pub fn rules(&mut self, op: &str) -> &mut Rules {
        self.operators.entry(canonical(op).to_owned()).or_default()
    }

    /// Gives an operator a plain rule that always asks for the same.
    pub fn always(&mut self, op: &str, kinds: Vec<ResourceKind>) {
        self.rules(op).plain = Some(Rc::new(move |_| kinds.clone()));
    }

    /// Whether the node's operator is registered, if only as requesting nothing.
    pub fn knows(&self, node: &Node) -> bool {
        self.operators.contains_key(canonical(&node.rule))
    }

    /// An operator that is not known requests nothing.
    pub(super) fn requests(
        &self,
        node: &Node,
        placement: Placement,
    ) -> Result<Vec<ResourceKind>, AttachError> {
        let Rules { plain, extended } =
            self.operators.get(canonical(&node.rule)).cloned().unwrap_or_default();
        match (plain, extended) {
            (None, None) => Ok(Vec::new()),
            (Some(_), Some(_)) if self.release == Release::V1_3 => Err(AttachError::BothRules),
            _ if placement.mode == Mode::Undefined => Err(AttachError::UndefinedMode),
            (_, Some(rule)) => Ok(rule(node, placement)),
            (Some(rule), None) => Ok(rule(node)),
        }
    }
}
