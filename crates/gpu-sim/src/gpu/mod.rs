//! Kernels on a real GPU, through wgpu.

mod heaps;
mod plan;

pub(crate) use heaps::GpuBlock;
pub(crate) use plan::Plan;

use futures_channel::oneshot;
use heaps::{HEAP_COUNT, Heaps, storage_buffer};
use plan::{ENTRY_POINTS, Parameters, Shader};
use std::cell::{OnceCell, RefCell};
use std::rc::Rc;
use std::sync::{Arc, OnceLock};

const DISPATCHES_PER_SUBMISSION: usize = 1024;
const THREADS_PER_GROUP: u32 = 64;
const MAX_GROUPS_PER_DIMENSION: u32 = 65_535;
const PARAMETER_BYTES: u64 = size_of::<Parameters>() as u64;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum GpuError {
    #[error("no GPU adapter is available: {0}")]
    NoAdapter(String),
    /// The device was lost or ran out of memory. Open a new [`Gpu`] to go on.
    #[error("the GPU failed: {0}")]
    Failed(String),
}

/// A handle on a real adapter. Clones share its pipelines and memory.
#[derive(Clone)]
pub struct Gpu(Rc<Shared>);

struct Shared {
    info: wgpu::AdapterInfo,
    device: wgpu::Device,
    queue: wgpu::Queue,
    module: wgpu::ShaderModule,
    layout: wgpu::BindGroupLayout,
    pipelines: [OnceCell<wgpu::ComputePipeline>; ENTRY_POINTS.len()],
    parameters: wgpu::Buffer,
    /// Fill the bindings of heaps that do not exist yet. One buffer may not be bound twice as writable.
    placeholders: [wgpu::Buffer; HEAP_COUNT],
    heaps: RefCell<Heaps>,
    unsubmitted: RefCell<Vec<(Shader, Parameters)>>,
    failure: Arc<OnceLock<String>>,
}

fn bind_group_layout(device: &wgpu::Device) -> wgpu::BindGroupLayout {
    let entries: [_; HEAP_COUNT + 1] = std::array::from_fn(|binding| wgpu::BindGroupLayoutEntry {
        binding: binding as u32,
        visibility: wgpu::ShaderStages::COMPUTE,
        ty: wgpu::BindingType::Buffer {
            ty: match binding {
                0 => wgpu::BufferBindingType::Uniform,
                _ => wgpu::BufferBindingType::Storage { read_only: false },
            },
            has_dynamic_offset: binding == 0,
            min_binding_size: None,
        },
        count: None,
    });
    device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries: &entries })
}

impl Gpu {
    /// Opens the best adapter, with WebGPU's default limits.
    pub async fn open() -> Result<Self, GpuError> {
        let unavailable = |error: &dyn std::fmt::Display| GpuError::NoAdapter(error.to_string());
        let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
        let power_preference = wgpu::PowerPreference::HighPerformance;
        let options = wgpu::RequestAdapterOptions { power_preference, ..Default::default() };
        let adapter = instance.request_adapter(&options).await.map_err(|error| unavailable(&error))?;
        let (device, queue) = adapter.request_device(&Default::default()).await.map_err(|error| unavailable(&error))?;

        let failure = Arc::new(OnceLock::new());
        let (on_error, on_loss) = (failure.clone(), failure.clone());
        device.on_uncaptured_error(Arc::new(move |error: wgpu::Error| _ = on_error.set(error.to_string())));
        device.set_device_lost_callback(move |_, message| _ = on_loss.set(format!("the device was lost. {message}")));
        let parameters = device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size: DISPATCHES_PER_SUBMISSION as u64 * PARAMETER_BYTES,
            usage: wgpu::BufferUsages::UNIFORM | wgpu::BufferUsages::COPY_DST,
            mapped_at_creation: false,
        });
        Ok(Self(Rc::new(Shared {
            info: adapter.get_info(),
            module: device.create_shader_module(wgpu::include_wgsl!("kernels.wgsl")),
            layout: bind_group_layout(&device),
            pipelines: Default::default(),
            parameters,
            placeholders: std::array::from_fn(|_| storage_buffer(&device, 4)),
            heaps: RefCell::new(Heaps::new(device.clone())),
            unsubmitted: RefCell::default(),
            failure,
            device,
            queue,
        })))
    }

    /// The adapter's name, which says so if it is only software. A browser may withhold it.
    pub fn name(&self) -> String {
        let info = &self.0.info;
        let name = if info.name.is_empty() { "WebGPU adapter" } else { &info.name };
        if info.device_type == wgpu::DeviceType::Cpu { format!("{name} (software)") } else { name.to_owned() }
    }

    /// The bytes of GPU memory that it holds.
    pub fn reserved_bytes(&self) -> u64 {
        self.0.heaps.borrow().reserved()
    }

    pub(crate) async fn allocate(&self, size: u64) -> Result<Option<GpuBlock>, GpuError> {
        if self.0.heaps.borrow().should_catch_up(size) {
            self.finish().await?;
        }
        Ok(self.0.heaps.borrow_mut().allocate(size))
    }

    /// The write goes ahead of unsubmitted dispatches, which is safe because none of them can use a new block.
    pub(crate) fn upload(&self, block: &GpuBlock, bytes: &[u8]) {
        let heaps = self.0.heaps.borrow();
        let (buffer, offset) = heaps.find(block.address());
        let (words, tail) = bytes.split_at(bytes.len() / 4 * 4);
        if !words.is_empty() {
            self.0.queue.write_buffer(buffer, offset, words);
        }
        if !tail.is_empty() {
            self.0.queue.write_buffer(buffer, offset + words.len() as u64, &[tail, &[0; 3]].concat()[..4]);
        }
    }

    pub(crate) async fn download(&self, address: u64, length: usize) -> Result<Vec<u8>, GpuError> {
        let size = (length as u64).next_multiple_of(4);
        let usage = wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST;
        let staging = self.0.device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size,
            usage,
            mapped_at_creation: false,
        });
        self.submit(|encoder, heaps| {
            let (buffer, offset) = heaps.find(address);
            encoder.copy_buffer_to_buffer(buffer, offset, &staging, 0, size);
        });
        let (sender, receiver) = oneshot::channel();
        staging.map_async(wgpu::MapMode::Read, .., move |mapped| _ = sender.send(mapped));
        let failed = |error: &dyn std::fmt::Display| GpuError::Failed(error.to_string());
        self.wait_for(receiver).await?.map_err(|error| failed(&error))?;
        let bytes = staging.get_mapped_range(..).map_err(|error| failed(&error))?[..length].to_vec();
        staging.destroy();
        Ok(bytes)
    }

    /// Queues a kernel, unless there is no room for its scratch.
    pub(crate) async fn run(&self, plan: Plan, addresses: &[u64]) -> Result<bool, GpuError> {
        let scratch = if plan.scratch_bytes > 0 { self.allocate(plan.scratch_bytes).await? } else { None };
        if plan.scratch_bytes > 0 && scratch.is_none() {
            return Ok(false);
        }
        for dispatch in plan.resolve(addresses, scratch.as_ref().map_or(0, GpuBlock::address)) {
            if self.0.unsubmitted.borrow().len() == DISPATCHES_PER_SUBMISSION {
                self.finish().await?;
            }
            self.0.unsubmitted.borrow_mut().push(dispatch);
        }
        Ok(true)
    }

    pub(crate) async fn finish(&self) -> Result<(), GpuError> {
        self.submit(|_, _| {});
        let (sender, receiver) = oneshot::channel();
        self.0.queue.on_submitted_work_done(move || _ = sender.send(()));
        self.wait_for(receiver).await
    }

    /// Natively this blocks. In a browser the event loop brings the answer.
    async fn wait_for<T>(&self, answer: oneshot::Receiver<T>) -> Result<T, GpuError> {
        let check = || self.0.failure.get().map_or(Ok(()), |failure| Err(GpuError::Failed(failure.clone())));
        check()?;
        #[cfg(not(target_arch = "wasm32"))]
        self.0.device.poll(wgpu::PollType::wait_indefinitely()).map_err(|error| GpuError::Failed(error.to_string()))?;
        let answer = answer.await;
        check()?;
        self.0.heaps.borrow_mut().caught_up();
        answer.map_err(|_| GpuError::Failed("it never answered".to_owned()))
    }

    fn submit(&self, after_dispatches: impl FnOnce(&mut wgpu::CommandEncoder, &Heaps)) {
        let mut heaps = self.0.heaps.borrow_mut();
        let mut encoder = self.0.device.create_command_encoder(&Default::default());
        let (shaders, parameters): (Vec<Shader>, Vec<Parameters>) = self.0.unsubmitted.take().into_iter().unzip();
        if !shaders.is_empty() {
            self.0.queue.write_buffer(&self.0.parameters, 0, bytemuck::cast_slice(&parameters));
            let bindings = self.bind(heaps.buffers());
            let mut pass = encoder.begin_compute_pass(&Default::default());
            for (index, (shader, parameters)) in (0..).zip(shaders.into_iter().zip(parameters)) {
                let groups = parameters.count.div_ceil(THREADS_PER_GROUP);
                let rows = groups.div_ceil(MAX_GROUPS_PER_DIMENSION);
                pass.set_pipeline(self.pipeline(shader));
                pass.set_bind_group(0, &bindings, &[index * PARAMETER_BYTES as u32]);
                pass.dispatch_workgroups(groups.div_ceil(rows), rows, 1);
            }
        }
        after_dispatches(&mut encoder, &heaps);
        self.0.queue.submit([encoder.finish()]);
        heaps.submitted(&self.0.queue);
    }

    fn bind(&self, heaps: &[wgpu::Buffer]) -> wgpu::BindGroup {
        let size = wgpu::BufferSize::new(PARAMETER_BYTES);
        let uniform =
            wgpu::BindingResource::Buffer(wgpu::BufferBinding { buffer: &self.0.parameters, offset: 0, size });
        let storage = heaps.iter().chain(&self.0.placeholders[heaps.len()..]).map(wgpu::Buffer::as_entire_binding);
        let resources = [uniform].into_iter().chain(storage);
        let entries: Vec<_> =
            (0..).zip(resources).map(|(binding, resource)| wgpu::BindGroupEntry { binding, resource }).collect();
        self.0.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &self.0.layout,
            entries: &entries,
        })
    }

    fn pipeline(&self, shader: Shader) -> &wgpu::ComputePipeline {
        let Shared { device, module, layout, pipelines, .. } = &*self.0;
        pipelines[shader as usize].get_or_init(|| {
            let layouts =
                wgpu::PipelineLayoutDescriptor { label: None, bind_group_layouts: &[Some(layout)], immediate_size: 0 };
            device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label: None,
                layout: Some(&device.create_pipeline_layout(&layouts)),
                module,
                entry_point: Some(ENTRY_POINTS[shader as usize]),
                compilation_options: Default::default(),
                cache: None,
            })
        })
    }
}
