// Lays consecutive ChaCha streams end to end, as pages or as a matrix's rows. A thread makes one block.

struct Arguments {
    key: Hash,
    first_stream: vec2<u32>,
    streams: u32,
    // Each stream gives 2^`blocks_shift` blocks.
    blocks_shift: u32,
    rounds: u32,
    // Where the output starts, in streams.
    first_slot: u32,
}

var<immediate> arguments: Arguments;
@group(0) @binding(0) var<storage, read_write> output: array<Block>;

@compute @workgroup_size(THREADS)
fn write_streams(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let block = group_number(group) * THREADS + thread;
    let stream = block >> arguments.blocks_shift;
    if stream < arguments.streams {
        let counter = block - (stream << arguments.blocks_shift);
        output[(arguments.first_slot << arguments.blocks_shift) + block] =
            chacha_block(arguments.key, arguments.first_stream + vec2(stream, 0u), counter, arguments.rounds);
    }
}
