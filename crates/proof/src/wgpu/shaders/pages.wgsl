// A memory step. A workgroup makes one leaf, and 32 neighbouring threads share each value, so that their
// loads are contiguous. The host appends the shards' bindings and `load_quad(page, quad)`.

struct Arguments { chain_value: Hash, pages: u32, values: u32 }
struct Triple { first_page: u32, second_page: u32, rotation: u32 }

const LEAF_VALUES = 64u;
const LANES = 32u;
const PAGE_BYTES = 2048u;
const PAGE_QUADS = PAGE_BYTES / 16u;
// The spare word puts the rows of `shares` in different banks.
const SHARES_STRIDE = LANES + 1u;

var<immediate> arguments: Arguments;
@group(0) @binding(0) var<storage, read_write> values: array<i32>;
var<workgroup> triples: array<Triple, LEAF_VALUES>;
var<workgroup> shares: array<i32, LEAF_VALUES * SHARES_STRIDE>;

// The top half of a 64-bit product, since not every GPU has 64-bit integers.
fn high_product(a: u32, b: u32) -> u32 {
    let inner = (a >> 16u) * (b & 0xffffu) + (((a & 0xffffu) * (b & 0xffffu)) >> 16u);
    let outer = (a & 0xffffu) * (b >> 16u) + (inner & 0xffffu);
    return (a >> 16u) * (b >> 16u) + (inner >> 16u) + (outer >> 16u);
}

// `word`, low half first, x `bound` / 2^64.
fn scale(word: vec2<u32>, bound: u32) -> u32 {
    let middle = word.y * bound;
    let carries = middle + high_product(word.x, bound) < middle;
    return high_product(word.y, bound) + u32(carries);
}

fn draw_triple(index: u32) -> Triple {
    let block = chacha_block(arguments.chain_value, vec2(0u), index / 4u, FAST_ROUNDS);
    let is_odd = (index & 1u) != 0u;
    let draw = select(select(block.a, block.b, is_odd), select(block.c, block.d, is_odd), (index & 2u) != 0u);
    return Triple(scale(draw.xy, arguments.pages), scale(draw.zw, arguments.pages), draw.x % PAGE_BYTES);
}

// The 16 bytes that start `bytes` into `low` and run on into `high`.
fn unaligned_quad(low: Quad, high: Quad, bytes: u32) -> Quad {
    let skips_two = (bytes & 8u) != 0u;
    let skips_one = (bytes & 4u) != 0u;
    let head = select(low, Quad(low.zw, high.xy), skips_two);
    let tail = select(high.xy, high.zw, skips_two);
    let second_on = Quad(head.yzw, tail.x);
    let words = select(head, second_on, skips_one);
    let next_words = select(second_on, Quad(head.zw, tail), skips_one);
    // In two shifts, because one of 32 bits would wrap to none.
    let bits = bytes % 4u * 8u;
    return (words >> Quad(bits)) | ((next_words << Quad(1u)) << Quad(31u - bits));
}

fn lane_share(triple: Triple, lane: u32) -> i32 {
    var sum = 0;
    for (var turn = 0u; turn < PAGE_QUADS / LANES; turn++) {
        let at = turn * LANES + lane;
        let rotated = at + triple.rotation / 16u;
        let low = load_quad(triple.second_page, rotated % PAGE_QUADS);
        let high = load_quad(triple.second_page, (rotated + 1u) % PAGE_QUADS);
        sum += dot_quads(load_quad(triple.first_page, at), unaligned_quad(low, high, triple.rotation % 16u));
    }
    return sum;
}

@compute @workgroup_size(THREADS)
fn multiply_pages(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let first_value = group_number(group) * LEAF_VALUES;
    if first_value >= arguments.values {
        return;
    }
    if thread < LEAF_VALUES {
        triples[thread] = draw_triple(first_value + thread);
    }
    workgroupBarrier();
    let lane = thread % LANES;
    for (var value = thread / LANES; value < LEAF_VALUES; value += THREADS / LANES) {
        shares[value * SHARES_STRIDE + lane] = lane_share(triples[value], lane);
    }
    workgroupBarrier();
    if thread < LEAF_VALUES && first_value + thread < arguments.values {
        var sum = 0;
        for (var share = 0u; share < LANES; share++) {
            sum += shares[thread * SHARES_STRIDE + share];
        }
        values[first_value + thread] = sum;
    }
}
