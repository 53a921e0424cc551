// Comes before every shader. Bytes are packed into little-endian words, and loaded four words at a time.

alias Quad = vec4<u32>;

// 32 bytes: a hash, or a key.
struct Hash { low: Quad, high: Quad }
// 64 bytes. As ChaCha's or BLAKE3's state each quad is a row, so one operation mixes all four columns.
struct Block { a: Quad, b: Quad, c: Quad, d: Quad }

const THREADS = 256u;
// One dimension holds only 65,535 workgroups, so they come in rows. The last row has some to spare.
const GRID_WIDTH = 256u;
const FAST_ROUNDS = 8u;

fn group_number(group: vec3<u32>) -> u32 {
    return group.y * GRID_WIDTH + group.x;
}

// The sum of 16 int8 products.
fn dot_quads(a: Quad, b: Quad) -> i32 {
    return dot4I8Packed(a.x, b.x) + dot4I8Packed(a.y, b.y) + dot4I8Packed(a.z, b.z) + dot4I8Packed(a.w, b.w);
}

fn rotate_left(words: Quad, bits: u32) -> Quad {
    return (words << Quad(bits)) | (words >> Quad(32u - bits));
}

fn diagonals_as_columns(state: Block) -> Block {
    return Block(state.a, state.b.yzwx, state.c.zwxy, state.d.wxyz);
}

fn columns_as_diagonals(state: Block) -> Block {
    return Block(state.a, state.b.wxyz, state.c.zwxy, state.d.yzwx);
}

fn chacha_round(state: Block) -> Block {
    var s = state;
    s.a += s.b; s.d = rotate_left(s.d ^ s.a, 16u);
    s.c += s.d; s.b = rotate_left(s.b ^ s.c, 12u);
    s.a += s.b; s.d = rotate_left(s.d ^ s.a, 8u);
    s.c += s.d; s.b = rotate_left(s.b ^ s.c, 7u);
    return s;
}

// `stream` is the low word, then the high. No stream here is read past block 2^32.
fn chacha_block(key: Hash, stream: vec2<u32>, counter: u32, rounds: u32) -> Block {
    let constants = Quad(0x61707865u, 0x3320646eu, 0x79622d32u, 0x6b206574u);
    let input = Block(constants, key.low, key.high, Quad(counter, 0u, stream));
    var s = input;
    for (var done = 0u; done < rounds; done += 2u) {
        s = columns_as_diagonals(chacha_round(diagonals_as_columns(chacha_round(s))));
    }
    return Block(s.a + input.a, s.b + input.b, s.c + input.c, s.d + input.d);
}
