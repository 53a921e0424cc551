//! The shaders, and a typed call for each. The order of a call's arguments is that of the shader's.

use std::ops::Range;

use borsh::BorshSerialize;
use wgpu::{Buffer, CommandEncoder, ComputePipeline};

use super::gpu::Gpu;
use super::layout::{Layout, TILE};
use crate::chacha::BLOCK_BYTES;
use crate::hash::Tag;
use crate::{ClassParameters, Hash, Phase, ProverError, tree};

const COMMON: &str = include_str!("shaders/common.wgsl");
// As in that file.
const THREADS: u64 = 256;
const GRID_WIDTH: u64 = 256;

/// Consecutive ChaCha streams, whose numbers differ only in their low 32 bits.
pub(super) struct Streams<'a> {
    pub key: &'a Hash,
    pub first: u64,
    pub count: u32,
    pub bytes_each: usize,
    pub rounds: u16,
}

pub(super) struct Kernels {
    gpu: Gpu,
    write_streams: ComputePipeline,
    multiply_pages: ComputePipeline,
    multiply_panels: ComputePipeline,
    hash_leaves: ComputePipeline,
    hash_parents: ComputePipeline,
}

impl Kernels {
    pub fn compile(gpu: &Gpu, layout: &Layout) -> Result<Self, ProverError> {
        let pages = [include_str!("shaders/pages.wgsl"), &shard_loader(layout)].concat();
        Ok(Self {
            gpu: gpu.clone(),
            write_streams: compile(gpu, include_str!("shaders/streams.wgsl"), "write_streams")?,
            multiply_pages: compile(gpu, &pages, "multiply_pages")?,
            multiply_panels: compile(gpu, include_str!("shaders/product.wgsl"), "multiply_panels")?,
            hash_leaves: compile(gpu, include_str!("shaders/tree.wgsl"), "hash_leaves")?,
            hash_parents: compile(gpu, include_str!("shaders/tree.wgsl"), "hash_parents")?,
        })
    }

    /// `first_slot` is where they start in `output`, counted in streams.
    pub fn write_streams(
        &self,
        encoder: &mut CommandEncoder,
        output: &Buffer,
        first_slot: u32,
        streams: Streams,
    ) {
        let Streams { key, first, count, bytes_each, rounds } = streams;
        let blocks_shift = (bytes_each / BLOCK_BYTES).ilog2();
        let arguments = (key, first, count, blocks_shift, u32::from(rounds), first_slot);
        let groups = (u64::from(count) << blocks_shift).div_ceil(THREADS);
        self.dispatch(encoder, &self.write_streams, [output], arguments, groups);
    }

    pub fn multiply_pages(
        &self,
        encoder: &mut CommandEncoder,
        values: &Buffer,
        shards: &[Buffer],
        class: &ClassParameters,
        chain_value: &Hash,
    ) {
        let count = class.values_per_step(Phase::Memory);
        let (buffers, arguments) =
            ([values].into_iter().chain(shards), (chain_value, class.pages, count as u32));
        self.dispatch(encoder, &self.multiply_pages, buffers, arguments, tree::leaf_count(count));
    }

    pub fn multiply_panels(
        &self,
        encoder: &mut CommandEncoder,
        band: &Buffer,
        [a, b]: &[Buffer; 2],
        [rows, columns]: [&Range<u32>; 2],
        band_width: u32,
    ) {
        let (height, width) = (rows.len() as u32, columns.len() as u32);
        let tiles = height.div_ceil(TILE) * width.div_ceil(TILE);
        let arguments = [height, width, columns.start, band_width];
        self.dispatch(encoder, &self.multiply_panels, [band, a, b], arguments, tiles.into());
    }

    /// `values` starts with the first of `leaves`.
    pub fn hash_leaves(
        &self,
        encoder: &mut CommandEncoder,
        hashes: &Buffer,
        values: &Buffer,
        leaves: &Range<u64>,
    ) {
        let count = leaves.end - leaves.start;
        let arguments = (Tag::LEAF.0, count as u32, leaves.start as u32);
        self.dispatch(encoder, &self.hash_leaves, [hashes, values], arguments, count.div_ceil(THREADS));
    }

    pub fn hash_parents(
        &self,
        encoder: &mut CommandEncoder,
        parents: &Buffer,
        children: &Buffer,
        count: u64,
    ) {
        let arguments = (Tag::NODE.0, count as u32, 0_u32);
        self.dispatch(
            encoder,
            &self.hash_parents,
            [parents, children],
            arguments,
            count.div_ceil(2 * THREADS),
        );
    }

    fn dispatch<'a>(
        &self,
        encoder: &mut CommandEncoder,
        pipeline: &ComputePipeline,
        buffers: impl IntoIterator<Item = &'a Buffer>,
        arguments: impl BorshSerialize,
        groups: u64,
    ) {
        let entries: Vec<_> = (0..)
            .zip(buffers)
            .map(|(binding, buffer)| wgpu::BindGroupEntry { binding, resource: buffer.as_entire_binding() })
            .collect();
        let layout = &pipeline.get_bind_group_layout(0);
        let bindings = self.gpu.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout,
            entries: &entries,
        });
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(pipeline);
        pass.set_bind_group(0, &bindings, &[]);
        // Borsh packs little-endian words as WGSL does, so long as no field needs padding.
        pass.set_immediates(0, &borsh::to_vec(&arguments).expect("a vector accepts every write"));
        pass.dispatch_workgroups(groups.min(GRID_WIDTH) as u32, groups.div_ceil(GRID_WIDTH) as u32, 1);
    }
}

fn compile(gpu: &Gpu, source: &str, entry_point: &str) -> Result<ComputePipeline, ProverError> {
    let label = Some(entry_point);
    let source = wgpu::ShaderSource::Wgsl([COMMON, source].concat().into());
    // The guard against endless loops would keep the driver from unrolling the short ones.
    let checks =
        wgpu::ShaderRuntimeChecks { force_loop_bounding: false, ..wgpu::ShaderRuntimeChecks::checked() };
    // SAFETY: every loop counts up to a constant or to a number of rounds, which is under 2^16.
    let module = unsafe {
        gpu.device.create_shader_module_trusted(wgpu::ShaderModuleDescriptor { label, source }, checks)
    };
    let pipeline = gpu.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label,
        layout: None,
        module: &module,
        entry_point: label,
        compilation_options: Default::default(),
        cache: None,
    });
    gpu.check().map(|()| pipeline)
}

/// WGSL that reads any page. Every shard is bound at once, so that a memory step is one pass.
fn shard_loader(layout: &Layout) -> String {
    let (mut bindings, mut cases) = (String::new(), String::new());
    for shard in 0..layout.shards().count() {
        bindings += &format!("@group(0) @binding({}) var<storage> shard_{shard}: array<Quad>;\n", shard + 1);
        cases += &format!("case {shard}u: {{ return shard_{shard}[at]; }}\n");
    }
    let pages = layout.shard_pages;
    format!(
        "{bindings}
        fn load_quad(page: u32, quad: u32) -> Quad {{
            let at = page % {pages}u * PAGE_QUADS + quad;
            switch page / {pages}u {{ {cases} default: {{ return Quad(); }} }}
        }}"
    )
}
