//! Learning whether the GPU accepted what it was given.
//!
//! WebGPU drops a submission that it rejects and still maps the buffer that it should have filled.
//! A browser may report the error at any later time, unless an error scope caught it: then the
//! answer can be awaited.

use super::{GpuError, lock};
use futures_util::future::{FutureExt, Shared};
use std::sync::{Arc, Mutex, OnceLock};
use wgpu::ErrorFilter;

#[cfg(target_arch = "wasm32")]
type Answer = futures_util::future::LocalBoxFuture<'static, ()>;
#[cfg(not(target_arch = "wasm32"))]
type Answer = futures_util::future::BoxFuture<'static, ()>;

pub(super) struct Errors {
    first: Arc<OnceLock<String>>,
    /// Shared, since every task that reads must wait for them, whichever one made the call.
    unanswered: Mutex<Vec<Shared<Answer>>>,
}

impl Errors {
    pub fn watching(device: &wgpu::Device) -> Self {
        let first = Arc::new(OnceLock::new());
        let on_error = first.clone();
        device.on_uncaptured_error(Arc::new(move |error: wgpu::Error| {
            _ = on_error.set(error.to_string())
        }));
        let on_loss = first.clone();
        device.set_device_lost_callback(move |_, message| {
            _ = on_loss.set(format!("the device was lost. {message}"))
        });
        Self { first, unanswered: Mutex::default() }
    }

    /// Makes calls on the queue inside error scopes. A buffer, a binding or a pipeline that could
    /// not be made fails the call that uses it, so making one needs no scope.
    pub fn scoped(&self, device: &wgpu::Device, calls: impl FnOnce()) {
        let filters = [ErrorFilter::Internal, ErrorFilter::OutOfMemory, ErrorFilter::Validation];
        let mut scopes = filters.map(|filter| device.push_error_scope(filter));
        calls();
        scopes.reverse();
        let caught = scopes.map(wgpu::ErrorScopeGuard::pop);
        let first = self.first.clone();
        let answer: Answer = Box::pin(async move {
            for caught in caught {
                caught.await.into_iter().for_each(|error| _ = first.set(error.to_string()));
            }
        });
        lock(&self.unanswered).push(answer.shared());
    }

    /// Fails if an error has been heard of.
    pub fn so_far(&self) -> Result<(), GpuError> {
        self.first.get().map_or(Ok(()), |failure| Err(GpuError::Failed(failure.clone())))
    }

    /// Fails unless every call made until now was accepted.
    pub async fn all_accepted(&self) -> Result<(), GpuError> {
        let answers = lock(&self.unanswered).clone();
        for answer in answers {
            answer.await;
        }
        lock(&self.unanswered).retain(|answer| answer.peek().is_none());
        self.so_far()
    }
}
