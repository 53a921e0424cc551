//! A launcher for each kernel of `kernels.cu`. Each checks its buffers' sizes, queues the work and returns.

use std::sync::Arc;

use cudarc::driver::{CudaFunction, CudaStream, CudaView, CudaViewMut, LaunchConfig, PushKernelArg};
use cudarc::nvrtc::Ptx;

use super::compile_kernels;
use super::layout::Layout;
use crate::chacha::BLOCK_BYTES;
use crate::hash::Tag;
use crate::tree::Leaf;
use crate::work::PAGE_BYTES;
use crate::{ClassParameters, Hash, Phase, ProverError};

pub(super) const GROUP_THREADS: u32 = 256;

/// Consecutive ChaCha streams, of which each gives its first `bytes_each`: pages, or a matrix's rows.
pub(super) struct Streams<'a> {
    pub key: &'a Hash,
    pub first: u64,
    pub bytes_each: usize,
    pub rounds: u16,
}

pub(super) struct Kernels {
    stream: Arc<CudaStream>,
    write_streams: CudaFunction,
    multiply_pages: CudaFunction,
    drop_padding: CudaFunction,
    hash_leaves: CudaFunction,
    hash_parents: CudaFunction,
}

impl Kernels {
    pub fn load(stream: Arc<CudaStream>) -> Result<Self, ProverError> {
        let context = stream.context();
        let module =
            context.load_module(Ptx::from_binary(compile_kernels(context.compute_capability()?)?))?;
        Ok(Self {
            write_streams: module.load_function("write_streams")?,
            multiply_pages: module.load_function("multiply_pages")?,
            drop_padding: module.load_function("drop_padding")?,
            hash_leaves: module.load_function("hash_leaves")?,
            hash_parents: module.load_function("hash_parents")?,
            stream,
        })
    }

    pub fn write_streams(&self, output: &mut CudaViewMut<u8>, streams: Streams) -> Result<(), ProverError> {
        assert!(output.len().is_multiple_of(PAGE_BYTES));
        let blocks = (output.len() / BLOCK_BYTES) as u64;
        let (shift, rounds) = ((streams.bytes_each / BLOCK_BYTES).ilog2(), u32::from(streams.rounds));
        let mut launch = self.stream.launch_builder(&self.write_streams);
        launch.arg(output).arg(&blocks).arg(streams.key).arg(&streams.first).arg(&shift).arg(&rounds);
        // SAFETY: the arguments are the kernel's. It writes `blocks` blocks, and a page is one warp's worth.
        unsafe { launch.launch(threads(blocks)) }?;
        Ok(())
    }

    pub fn multiply_pages(
        &self,
        values: &mut CudaViewMut<u8>,
        dataset: &CudaView<u8>,
        class: &ClassParameters,
        chain_value: &Hash,
    ) -> Result<(), ProverError> {
        let count = class.values_per_step(Phase::Memory);
        assert!(values.len() >= count as usize * size_of::<i32>());
        assert!(dataset.len() as u64 >= class.dataset_bytes());
        let mut launch = self.stream.launch_builder(&self.multiply_pages);
        launch.arg(values).arg(&count).arg(dataset).arg(&class.pages).arg(chain_value);
        // SAFETY: the arguments are the kernel's. It writes `count` values and reads only pages under `pages`.
        unsafe { launch.launch(threads(count)) }?;
        Ok(())
    }

    pub fn drop_padding(
        &self,
        values: &mut CudaViewMut<u8>,
        product: &CudaView<u8>,
        layout: &Layout,
    ) -> Result<(), ProverError> {
        let count = layout.class.values_per_step(Phase::Compute);
        assert!(values.len() >= count as usize * size_of::<i32>());
        assert!(product.len() >= (layout.padded_rows as usize).pow(2) * size_of::<i32>());
        let mut launch = self.stream.launch_builder(&self.drop_padding);
        launch.arg(values).arg(&count).arg(product).arg(&layout.class.matrix_rows).arg(&layout.padded_rows);
        // SAFETY: the arguments are the kernel's. It writes `count` values and reads inside the padded square.
        unsafe { launch.launch(threads(count)) }?;
        Ok(())
    }

    pub fn hash_leaves(
        &self,
        hashes: &mut CudaViewMut<Hash>,
        values: &CudaView<u8>,
    ) -> Result<(), ProverError> {
        assert!(values.len() >= hashes.len() * size_of::<Leaf>());
        let (leaves, tag) = (hashes.len() as u64, Tag::LEAF.0);
        let mut launch = self.stream.launch_builder(&self.hash_leaves);
        launch.arg(hashes).arg(&leaves).arg(values).arg(&tag);
        // SAFETY: the arguments are the kernel's. It reads `leaves` leaves and writes as many hashes.
        unsafe { launch.launch(threads(leaves)) }?;
        Ok(())
    }

    /// Hashes the first `children` nodes in pairs, and writes their parents after them.
    pub fn hash_parents(&self, nodes: &mut CudaViewMut<Hash>, children: u64) -> Result<(), ProverError> {
        let (parents, tag) = (children.div_ceil(2), Tag::NODE.0);
        assert!(nodes.len() as u64 >= children + parents);
        let mut launch = self.stream.launch_builder(&self.hash_parents);
        launch.arg(nodes).arg(&parents).arg(&children).arg(&tag);
        // SAFETY: the arguments are the kernel's. It touches only the children and their parents.
        unsafe { launch.launch(threads(parents)) }?;
        Ok(())
    }
}

fn threads(count: u64) -> LaunchConfig {
    let groups = count.div_ceil(GROUP_THREADS.into()) as u32;
    LaunchConfig { grid_dim: (groups, 1, 1), block_dim: (GROUP_THREADS, 1, 1), shared_mem_bytes: 0 }
}
