//! A [`GpuVec`] as a buffer for the program's own wgpu code.

use crate::array::DeviceArray;
use crate::gpu::Gpu;
use crate::guard::Guard;
use crate::prepared::Need;
use crate::wait::block;
use crate::{Device, GpuType, GpuVec};
use emu_core::ir::{Scalar, Type};
use std::any::type_name;
use std::sync::Arc;

impl<T: GpuType> GpuVec<T> {
    /// The first `len` elements in `buffer`, which becomes the vector's copy on `device`.
    ///
    /// Elements are laid out as `#[repr(C)]` would. The vector sees what has been submitted to the
    /// queue before this call. From then on, write the buffer only after [`GpuVec::as_wgpu_mut`], and
    /// never destroy or map it.
    ///
    /// ```
    /// # use emu::prelude::*;
    /// # use emu::wgpu;
    /// # use futures::executor::block_on;
    /// # let adapter = block_on(wgpu::Instance::default().request_adapter(&Default::default()))?;
    /// # let (own, queue) = block_on(adapter.request_device(&Default::default()))?;
    /// # let device = emu::Device::from_wgpu(own.clone(), queue);
    /// use wgpu::BufferUsages as Usage;
    ///
    /// let buffer = own.create_buffer(&wgpu::BufferDescriptor {
    ///     label: None,
    ///     size: 16,
    ///     usage: Usage::STORAGE | Usage::COPY_SRC | Usage::COPY_DST,
    ///     mapped_at_creation: false,
    /// });
    /// own.queue().write_buffer(&buffer, 0, &[1, 2, 3, 4]);
    /// assert_eq!(GpuVec::<u8>::from_wgpu(&device, buffer, 3), [1, 2, 3]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Panics
    ///
    /// - If `device` is not from [`Device::from_wgpu`], or is lost.
    /// - If `T` has a `bool` or an enum in it, since not all bytes are one.
    /// - If the buffer is another device's or another `GpuVec`'s, or lacks one of the usages `STORAGE`,
    ///   `COPY_SRC` and `COPY_DST`.
    /// - If it is shorter than the elements, rounded up to a non-zero multiple of 16 bytes, or they are
    ///   more than the device can bind.
    #[track_caller]
    pub fn from_wgpu(device: &Device, buffer: wgpu::Buffer, len: usize) -> GpuVec<T> {
        assert_any_bytes::<T>();
        let (gpu, size) = (foreign(device), T::LAYOUT.size);
        match gpu.import(buffer, (len as u64).saturating_mul(size as u64)) {
            Ok(buffer) => GpuVec::on_device(DeviceArray::of(&gpu, &Arc::new(buffer), size, len)),
            Err(why) => panic!("the buffer cannot hold a `GpuVec` of {len} elements: {why}"),
        }
    }

    /// The buffer that has the elements on `device`, for your own wgpu code to read. They move there
    /// first if they are elsewhere. This does not wait for loops to finish, or report their panics.
    ///
    /// What you submit after this call sees what the loops before it wrote, so call it before each
    /// submission. The buffer may be longer than the elements. It stays the vector's until host code
    /// changes that other than by [`write_range`](GpuVec::write_range), or another device uses it.
    ///
    /// ```
    /// # use emu::prelude::*;
    /// # use emu::wgpu;
    /// # use futures::executor::block_on;
    /// # let adapter = block_on(wgpu::Instance::default().request_adapter(&Default::default()))?;
    /// # let (own, queue) = block_on(adapter.request_device(&Default::default()))?;
    /// # let device = emu::Device::from_wgpu(own.clone(), queue);
    /// let corners = GpuVec::from(vec![[0.0f32, 0.0], [1.0, 0.0], [0.0, 1.0]]);
    /// assert!(corners.as_wgpu(&device).usage().contains(wgpu::BufferUsages::VERTEX));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Panics
    ///
    /// If `device` is not from [`Device::from_wgpu`] or is lost, or if the elements are more than it
    /// can bind or hold.
    #[track_caller]
    pub fn as_wgpu(&self, device: &Device) -> wgpu::Buffer {
        let (gpu, mut guard) = (foreign(device), Guard::shared(self));
        let (mut lent, all) = (guard.argument(false), 0..self.len());
        let export = async {
            crate::gpu::within_limit(lent.size_of(&all), gpu.target().max_bytes())?;
            lent.reserve(&gpu, &all, true).await?;
            lent.update(&Need::default()).await?;
            let window =
                lent.with_sure_array(&gpu, |array| array.window(&array.bytes_of(&all))).await?;
            gpu.export(&window.expect("one buffer holds what can be bound").buffer)
        };
        match block(export) {
            Ok(buffer) => buffer,
            Err(error) => panic!("a `GpuVec` cannot be a buffer on {}: {error}", gpu.name()),
        }
    }

    /// The same, for your code to write too. Submit that before the vector is next used.
    ///
    /// ```
    /// # use emu::prelude::*;
    /// # use emu::wgpu;
    /// # use futures::executor::block_on;
    /// # let adapter = block_on(wgpu::Instance::default().request_adapter(&Default::default()))?;
    /// # let (own, queue) = block_on(adapter.request_device(&Default::default()))?;
    /// # let device = emu::Device::from_wgpu(own.clone(), queue);
    /// let mut v = GpuVec::filled(0u8, 5);
    /// own.queue().write_buffer(&v.as_wgpu_mut(&device), 0, &[1, 2, 3, 4]);
    /// assert_eq!(v, [1, 2, 3, 4, 0]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Panics
    ///
    /// As [`GpuVec::as_wgpu`] does, or if `T` has a `bool` or an enum in it.
    #[track_caller]
    pub fn as_wgpu_mut(&mut self, device: &Device) -> wgpu::Buffer {
        assert_any_bytes::<T>();
        let buffer = self.as_wgpu(device);
        self.outdate_host();
        buffer
    }
}

#[track_caller]
fn foreign(device: &Device) -> Arc<Gpu> {
    match device.gpu().filter(|gpu| gpu.is_foreign()) {
        Some(gpu) => gpu,
        None => panic!(
            "only a device from `Device::from_wgpu` shares buffers, and {device:?} is not one"
        ),
    }
}

/// Other bytes do no harm, but a loop and the host might take them for different values.
#[track_caller]
fn assert_any_bytes<T: GpuType>() {
    fn is_numeric(ty: &Type) -> bool {
        match ty {
            Type::Scalar(scalar) => *scalar != Scalar::Bool,
            Type::Array(element, _) => is_numeric(element),
            Type::Record(shape, parts) => shape.variants.is_empty() && parts.iter().all(is_numeric),
            Type::Unknown(_) => false,
        }
    }
    assert!(
        is_numeric(&T::describe()),
        "wgpu code cannot write a `{}`, because it has a `bool` or an enum\nhelp: use an integer",
        type_name::<T>()
    );
}
