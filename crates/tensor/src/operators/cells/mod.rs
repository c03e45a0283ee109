//! One step of a recurrent layer. On a GPU, one kernel takes all the gates, and keeps them.

mod kernels;

use crate::prelude::*;
use kernels::Cell;

pub(super) const OPERATORS: &[Operator] = &[
    operator!("lstm_cell", TORCH, "One step of an LSTM: the new hidden state and the new cell.",
    (input: Tensor, hx: Vec<Tensor>, w_ih: Tensor, w_hh: Tensor, b_ih: Option<Tensor> = None,
     b_hh: Option<Tensor> = None) => {
        let [hidden, cell] = &hx[..] else { fail!(Runtime, "lstm_cell expects two hidden states") };
        Step { input, weights: [w_ih, w_hh], biases: [b_ih, b_hh] }.lstm(hidden, cell)
    })
    .autocast_on_cuda(Cast::Lower),
    operator!("gru_cell", TORCH, "One step of a GRU: the new hidden state.",
        (input: Tensor, hx: Tensor, w_ih: Tensor, w_hh: Tensor, b_ih: Option<Tensor> = None,
         b_hh: Option<Tensor> = None) =>
        Step { input, weights: [w_ih, w_hh], biases: [b_ih, b_hh] }.gru(&hx))
    .autocast_on_cuda(Cast::Lower),
];

/// In each pair, the input's comes before the hidden state's.
struct Step {
    input: Tensor,
    weights: [Tensor; 2],
    biases: [Option<Tensor>; 2],
}

impl Step {
    fn check(&self, states: &[&Tensor], gates: u64) -> Result<()> {
        let [given, expected] = [self.input.size(1)?, self.weights[0].size(1)?];
        if given != expected {
            fail!(Runtime, "input has inconsistent input_size: got {given} expected {expected}");
        }
        let batch = self.input.size(0)?;
        let expected = self.weights[1].size(1)?;
        for (index, state) in states.iter().enumerate() {
            let [own, given] = [state.size(0)?, state.size(1)?];
            if own != batch {
                fail!(
                    Runtime,
                    "Input batch size {batch} doesn't match hidden{index} batch size {own}"
                );
            }
            if given != expected {
                fail!(
                    Runtime,
                    "hidden{index} has inconsistent hidden_size: got {given}, expected {expected}"
                );
            }
        }
        let rows = gates * expected;
        let mut matrices = states.iter().copied().chain([&self.input]).chain(&self.weights);
        let is_sound = matrices.all(|own| own.rank() == 2 && own.device() == self.input.device())
            && self.weights.iter().all(|weight| weight.shape()[0] == rows)
            && self.biases.iter().flatten().all(|bias| bias.shape()[..] == [rows]);
        if !is_sound {
            fail!(
                Runtime,
                "a cell takes matrices on one device, and weights and biases of {rows} rows"
            );
        }
        Ok(())
    }

    /// With its bias on the CPU. On a GPU, the fused kernel adds that.
    fn gates(&self, hidden: &Tensor) -> Result<[Tensor; 2]> {
        let project = |source: &Tensor, side: usize| match source.is_cuda() {
            true => source.matmul(&self.weights[side].t()?),
            false => source.linear(&self.weights[side], self.biases[side].as_ref()),
        };
        Ok([project(&self.input, 0)?, project(hidden, 1)?])
    }

    fn lstm(&self, hidden: &Tensor, cell: &Tensor) -> Result<Vec<Tensor>> {
        self.check(&[hidden, cell], 4)?;
        let gates = self.gates(hidden)?;
        if cell.is_cuda() {
            let mut results = self.fused(Cell::Lstm, &gates, cell)?;
            results.pop();
            return Ok(results);
        }
        let parts = gates[0].add(&gates[1])?.chunk(4, 1)?;
        let added = parts[0].sigmoid()?.mul(parts[2].tanh()?)?;
        let cell = parts[1].sigmoid()?.mul(cell)?.add(&added)?;
        Ok(vec![parts[3].sigmoid()?.mul(cell.tanh()?)?, cell])
    }

    fn gru(&self, hidden: &Tensor) -> Result {
        self.check(&[hidden], 3)?;
        let gates = self.gates(hidden)?;
        if hidden.is_cuda() {
            return Ok(self.fused(Cell::Gru, &gates, hidden)?.swap_remove(0));
        }
        let [outer, inner] = [gates[0].chunk(3, 1)?, gates[1].chunk(3, 1)?];
        let reset = outer[0].add(&inner[0])?.sigmoid()?;
        let kept = outer[1].add(&inner[1])?.sigmoid()?;
        let new = outer[2].add(inner[2].mul(&reset)?)?.tanh()?;
        hidden.sub(&new)?.mul(&kept)?.add(&new)
    }

    /// The new states, and last the values that the backward pass needs.
    fn fused(&self, cell: Cell, gates: &[Tensor; 2], state: &Tensor) -> Result<Vec<Tensor>> {
        let [first, second] = &self.biases;
        let node = cell.pick("ThnnFusedLstmCellBackward0", "ThnnFusedGruCellBackward0");
        let mut op = Op::new(node, &[&gates[0], &gates[1], state, first, second])?;
        let saved_state = op.save(state)?;
        for unread in gates.iter().chain(self.biases.iter().flatten()) {
            op.save(unread)?;
        }
        let states = cell.pick(2, 1);
        let saved_cell = (cell == Cell::Lstm).then(|| op.save_output(1));
        let saved_gates = op.save_output(states);
        let has_bias = first.is_some() || second.is_some();
        let forward = || {
            let kept =
                state.options().empty(&[state.size(0)?, cell.pick(4, 5) * state.size(1)?])?;
            let new = (0..states).map(|_| state.options().empty(&state.shape()));
            let mut results = new.collect::<Result<Vec<_>>>()?;
            results.push(kept);
            cell.launch(gates, state, &self.biases, &results)?;
            Ok(results)
        };
        op.finish(forward, move |back| {
            let state = back.tensor(saved_cell.unwrap_or(saved_state))?;
            let given = [&back.tensor(saved_gates)?, &back.tensor(saved_state)?, &state];
            cell.backward(back, given, has_bias)
        })
    }
}
