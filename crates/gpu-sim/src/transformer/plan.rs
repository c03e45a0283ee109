//! A GPT-2-shaped model as a chain of stages: what each one stores, and what it computes.

use crate::DType;

/// The stages of one layer. The last gives its output, which is all that checkpointing keeps.
pub(super) const STAGES_PER_LAYER: usize = 5;

/// The sizes of a GPT-2-shaped model and of its batches. Their products must fit in 64 bits.
#[derive(Debug, Clone, Copy)]
pub struct TransformerShape {
    /// How many times attention and an MLP are repeated.
    pub layers: u64,
    /// The length of each token's vector.
    pub width: u64,
    /// The heads of attention in each layer.
    pub heads: u64,
    /// How many different tokens there are.
    pub vocabulary: u64,
    /// The sequences in a step.
    pub batch: u64,
    /// The tokens in a sequence.
    pub sequence: u64,
    /// Of weights, activations and gradients.
    pub dtype: DType,
    /// False under flash attention.
    pub stores_scores: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Stage {
    pub name: &'static str,
    pub parameters: u64,
    /// The bytes that it leaves for the backward pass.
    pub stored: u64,
    pub multiply_adds: u64,
}

impl TransformerShape {
    /// The bytes of one vector for each token.
    pub(super) fn hidden_bytes(&self) -> u64 {
        self.batch * self.sequence * self.width * self.dtype.size()
    }

    /// In half precision a layer stores s·b·h·(34 + 5·a·s/h) bytes, as Korthikanti and others
    /// counted in 2022.
    pub(super) fn stages(&self) -> Vec<Stage> {
        let Self { width, vocabulary, sequence, .. } = *self;
        let tokens = self.batch * sequence;
        let hidden = self.hidden_bytes();
        let square = width * width;
        // A dropout's mask takes a byte an element. Scores are kept before and after theirs.
        let mask = tokens * width;
        let scores = u64::from(self.stores_scores)
            * tokens
            * sequence
            * self.heads
            * (2 * self.dtype.size() + 1);
        let stage = |name, parameters, stored, per_token: u64| Stage {
            name,
            parameters,
            stored,
            multiply_adds: tokens.saturating_mul(per_token),
        };
        // The two that begin with a layer norm have its scale, shift and output too.
        let layer: [Stage; STAGES_PER_LAYER] = [
            stage("qkv", 3 * square + 5 * width, 4 * hidden, 3 * square),
            stage("attention", 0, hidden + scores, 2 * sequence * width),
            stage("projection", square + width, hidden + mask, square),
            stage("mlp up", 4 * square + 6 * width, 9 * hidden + mask, 4 * square),
            stage("mlp down", 4 * square + width, hidden, 4 * square),
        ];
        // The table of tokens serves both ends. It is counted with the logits, whose backward
        // pass comes first.
        let embedding = stage("embedding", sequence * width, hidden, 0);
        let logits = stage(
            "logits",
            (vocabulary + 2) * width,
            hidden + 4 * tokens * vocabulary,
            vocabulary * width,
        );
        [embedding]
            .into_iter()
            .chain((0..self.layers).flat_map(|_| layer))
            .chain([logits])
            .collect()
    }
}
