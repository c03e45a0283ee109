//! A GPT-2-shaped model as a chain of stages: what each one stores, and what it computes.

use millpond_gpu_sim::DType;

/// The stages of one layer. The last gives the layer's output, which is all that checkpointing keeps.
pub(super) const STAGES_PER_LAYER: usize = 5;

#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub layers: u64,
    pub width: u64,
    pub heads: u64,
    pub vocabulary: u64,
    pub batch: u64,
    pub sequence: u64,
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

impl Shape {
    /// The bytes of one vector for each token.
    pub fn hidden_bytes(&self) -> u64 {
        self.batch * self.sequence * self.width * self.dtype.size()
    }

    /// In half precision a layer stores s·b·h·(34 + 5·a·s/h) bytes, as Korthikanti and others counted in 2022.
    pub fn stages(&self) -> Vec<Stage> {
        let Self { width, vocabulary, sequence, .. } = *self;
        let (tokens, hidden, square) = (self.batch * sequence, self.hidden_bytes(), width * width);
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
        // The table of tokens serves both ends. It is counted with the logits, whose backward pass comes first.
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
