//! Elements on a device.

use crate::GpuType;
use crate::fault::Pending;
use crate::gpu::{Buffer, Gpu, GpuError};
use crate::gpu_type::encoded;
use std::sync::Arc;

/// The elements that go up at a time to fill an array.
const FILL_CHUNK: usize = 1 << 18;

pub(crate) struct DeviceArray {
    pub gpu: Arc<Gpu>,
    pub buffer: Arc<Buffer>,
    /// The launches whose failure would have spoiled it.
    pub pending: Pending,
}

impl DeviceArray {
    fn new<T: GpuType>(gpu: &Arc<Gpu>, len: usize) -> Result<DeviceArray, GpuError> {
        let buffer = gpu.allocate((len as u64).saturating_mul(T::LAYOUT.size as u64))?;
        Ok(DeviceArray { gpu: gpu.clone(), buffer: Arc::new(buffer), pending: Pending::default() })
    }

    pub fn from_slice<T: GpuType>(gpu: &Arc<Gpu>, elements: &[T]) -> Result<DeviceArray, GpuError> {
        let array = DeviceArray::new::<T>(gpu, elements.len())?;
        array.write(0, elements)?;
        Ok(array)
    }

    pub fn filled<T: GpuType>(
        gpu: &Arc<Gpu>,
        element: T,
        len: usize,
    ) -> Result<DeviceArray, GpuError> {
        let array = DeviceArray::new::<T>(gpu, len)?;
        if encoded(&[element]).iter().all(|byte| *byte == 0) {
            gpu.clear(&array.buffer)?;
        } else {
            let chunk = vec![element; len.min(FILL_CHUNK)];
            for start in (0..len).step_by(FILL_CHUNK) {
                array.write(start, &chunk[..FILL_CHUNK.min(len - start)])?;
            }
        }
        Ok(array)
    }

    pub fn duplicate<T: GpuType>(&self, len: usize) -> Result<DeviceArray, GpuError> {
        let copy = DeviceArray::new::<T>(&self.gpu, len)?;
        self.gpu.copy(&self.buffer, &copy.buffer, (len * T::LAYOUT.size) as u64)?;
        Ok(DeviceArray { pending: self.pending.clone(), ..copy })
    }

    pub fn is_on(&self, gpu: &Gpu) -> bool {
        self.gpu.id() == gpu.id()
    }

    /// Writes whole words: the elements must start at one, and end at one or at the array's end.
    pub fn write<T: GpuType>(&self, start: usize, elements: &[T]) -> Result<(), GpuError> {
        let size = T::LAYOUT.size;
        match elements.len() * size {
            0 => Ok(()),
            _ => {
                self.gpu.upload(&self.buffer, (start * size) as u64, elements, size, T::encode_all)
            }
        }
    }

    /// # Panics
    ///
    /// If the device is lost, unless this thread is already panicking.
    pub fn read<T: GpuType>(&self, start: usize, elements: &mut [T]) {
        let size = T::LAYOUT.size;
        if elements.len() * size > 0
            && let Err(error) = self.gpu.download(
                &self.buffer,
                (start * size) as u64,
                elements,
                size,
                T::decode_all,
            )
            && !std::thread::panicking()
        {
            panic!("data that existed only on {} cannot be read: {error}", self.gpu.name());
        }
    }

    pub fn to_vec<T: GpuType>(&self, range: std::ops::Range<usize>) -> Vec<T> {
        let mut elements = vec![T::decode(&vec![0; T::LAYOUT.size]); range.len()];
        self.read(range.start, &mut elements);
        elements
    }
}
