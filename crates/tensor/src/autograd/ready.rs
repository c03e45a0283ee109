//! The nodes whose gradients have all arrived.

/// A binary heap that settles ties as PyTorch's does. Leaves all tie, and their order decides
/// which of them may keep a gradient that they share.
pub(super) struct ReadyQueue<T>(Vec<(u64, T)>);

impl<T> ReadyQueue<T> {
    pub fn new() -> Self {
        Self(Vec::new())
    }

    pub fn push(&mut self, priority: u64, task: T) {
        self.0.push((priority, task));
        self.raise(self.0.len() - 1);
    }

    fn raise(&mut self, mut place: usize) {
        while place > 0 && self.0[(place - 1) / 2].0 < self.0[place].0 {
            self.0.swap(place, (place - 1) / 2);
            place = (place - 1) / 2;
        }
    }

    /// The last entry sinks from the top to the very bottom, and then rises to its place.
    pub fn pop(&mut self) -> Option<T> {
        let (_, task) = (!self.0.is_empty()).then(|| self.0.swap_remove(0))?;
        let mut place = 0;
        while let Some((left, _)) = self.0.get(2 * place + 1) {
            let goes_right = self.0.get(2 * place + 2).is_some_and(|(right, _)| right >= left);
            let child = 2 * place + 1 + usize::from(goes_right);
            self.0.swap(place, child);
            place = child;
        }
        self.raise(place);
        Some(task)
    }
}
