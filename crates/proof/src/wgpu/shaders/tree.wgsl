// Keyed BLAKE3 of leaves and of pairs of nodes, one to a thread. Neither is longer than one chunk.

struct Arguments { tag: Hash, inputs: u32, first_output: u32 }

const CHUNK_START = 1u;
const CHUNK_END = 2u;
const ROOT = 8u;
const KEYED_HASH = 16u;

var<immediate> arguments: Arguments;
@group(0) @binding(0) var<storage, read_write> output: array<Hash>;
@group(0) @binding(1) var<storage> input: array<Hash>;

fn blake3_round(state: Block, first: Quad, second: Quad) -> Block {
    var s = state;
    s.a += s.b + first; s.d = rotate_left(s.d ^ s.a, 32u - 16u);
    s.c += s.d; s.b = rotate_left(s.b ^ s.c, 32u - 12u);
    s.a += s.b + second; s.d = rotate_left(s.d ^ s.a, 32u - 8u);
    s.c += s.d; s.b = rotate_left(s.b ^ s.c, 32u - 7u);
    return s;
}

// Takes in a full block, given as two halves.
fn compress(hash: Hash, first: Hash, second: Hash, flags: u32) -> Hash {
    let constants = Quad(0x6a09e667u, 0xbb67ae85u, 0x3c6ef372u, 0xa54ff53au);
    var s = Block(hash.low, hash.high, constants, Quad(0u, 0u, 64u, KEYED_HASH | flags));
    var m = Block(first.low, first.high, second.low, second.high);
    for (var done = 0u; done < 7u; done++) {
        s = diagonals_as_columns(blake3_round(s, Quad(m.a.xz, m.b.xz), Quad(m.a.yw, m.b.yw)));
        s = columns_as_diagonals(blake3_round(s, Quad(m.c.xz, m.d.xz), Quad(m.c.yw, m.d.yw)));
        m = Block(
            Quad(m.a.z, m.b.z, m.a.w, m.c.z),
            Quad(m.b.w, m.a.x, m.b.x, m.d.y),
            Quad(m.a.y, m.c.w, m.d.x, m.b.y),
            Quad(m.c.y, m.d.z, m.d.w, m.c.x),
        );
    }
    return Hash(s.a ^ s.c, s.b ^ s.d);
}

// The input is values, padded with zeros to a whole leaf.
@compute @workgroup_size(THREADS)
fn hash_leaves(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let leaf = group_number(group) * THREADS + thread;
    if leaf < arguments.inputs {
        let at = leaf * 8u;
        var hash = compress(arguments.tag, input[at], input[at + 1u], CHUNK_START);
        hash = compress(hash, input[at + 2u], input[at + 3u], 0u);
        hash = compress(hash, input[at + 4u], input[at + 5u], 0u);
        hash = compress(hash, input[at + 6u], input[at + 7u], CHUNK_END | ROOT);
        output[arguments.first_output + leaf] = hash;
    }
}

@compute @workgroup_size(THREADS)
fn hash_parents(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let parent = group_number(group) * THREADS + thread;
    if 2u * parent < arguments.inputs {
        var right = Hash();
        if 2u * parent + 1u < arguments.inputs {
            right = input[2u * parent + 1u];
        }
        output[arguments.first_output + parent] =
            compress(arguments.tag, input[2u * parent], right, CHUNK_START | CHUNK_END | ROOT);
    }
}
