// What each GPU thread computes, in plain C, so that a test can run it on the host. Little-endian only.

#ifdef __CUDACC__
#define THREAD static __device__ __forceinline__
#define UNROLL _Pragma("unroll")
#else
#define THREAD static inline
#define UNROLL
#endif

typedef unsigned int u32;
typedef unsigned long long u64;

// The widest load or store that one thread can make.
typedef struct __attribute__((aligned(16))) { u32 word[4]; } Quad;
typedef struct { Quad quad[4]; } Block;
typedef struct __attribute__((aligned(16))) { u32 word[8]; } Hash;
typedef struct { u32 word[8]; } Key;
typedef struct { u32 first_page, second_page, rotation; } Triple;

enum { LANES = 32, PAGE_BYTES = 2048, PAGE_QUADS = PAGE_BYTES / 16, LEAF_BLOCKS = 4, FAST_ROUNDS = 8 };
enum { CHUNK_START = 1, CHUNK_END = 2, ROOT = 8, KEYED_HASH = 16 };

// The 32 bits of high:low that start at bit `shift`, which is under 32.
THREAD u32 funnel(u32 low, u32 high, u32 shift) {
#ifdef __CUDACC__
    return __funnelshift_r(low, high, shift);
#else
    return (u32)(((u64)high << 32 | low) >> shift);
#endif
}

THREAD int add_int8_products(u32 left, u32 right, int sum) {
#ifdef __CUDACC__
    return __dp4a((int)left, (int)right, sum);
#else
    for (int bit = 0; bit < 32; bit += 8) sum += (signed char)(left >> bit) * (signed char)(right >> bit);
    return sum;
#endif
}

THREAD u32 rotate_right(u32 word, u32 bits) { return funnel(word, word, bits); }

THREAD void chacha_quarter(u32 *s, int a, int b, int c, int d) {
    s[a] += s[b]; s[d] = rotate_right(s[d] ^ s[a], 32 - 16);
    s[c] += s[d]; s[b] = rotate_right(s[b] ^ s[c], 32 - 12);
    s[a] += s[b]; s[d] = rotate_right(s[d] ^ s[a], 32 - 8);
    s[c] += s[d]; s[b] = rotate_right(s[b] ^ s[c], 32 - 7);
}

THREAD Block chacha_block(Key key, u64 stream, u64 counter, u32 rounds) {
    u32 input[16] = {0x61707865, 0x3320646e, 0x79622d32, 0x6b206574}, state[16];
    UNROLL for (int i = 0; i < 8; i++) input[4 + i] = key.word[i];
    input[12] = (u32)counter; input[13] = (u32)(counter >> 32);
    input[14] = (u32)stream; input[15] = (u32)(stream >> 32);
    UNROLL for (int i = 0; i < 16; i++) state[i] = input[i];
    for (u32 round = 0; round < rounds; round += 2) {
        UNROLL for (int i = 0; i < 4; i++) chacha_quarter(state, i, 4 + i, 8 + i, 12 + i);
        UNROLL for (int i = 0; i < 4; i++)
            chacha_quarter(state, i, 4 + (i + 1) % 4, 8 + (i + 2) % 4, 12 + (i + 3) % 4);
    }
    Block block;
    UNROLL for (int i = 0; i < 16; i++) block.quad[i / 4].word[i % 4] = state[i] + input[i];
    return block;
}

// Block `index` of consecutive streams laid end to end, 2^`stream_shift` blocks of each: pages, or rows.
THREAD Block streams_block(Key key, u64 first_stream, u32 stream_shift, u32 rounds, u64 index) {
    u64 counter = index & ((1u << stream_shift) - 1);
    return chacha_block(key, first_stream + (index >> stream_shift), counter, rounds);
}

// high:low x bound / 2^64.
THREAD u32 scale(u32 low, u32 high, u32 bound) {
    return (u32)(((u64)high * bound + ((u64)low * bound >> 32)) >> 32);
}

THREAD Triple draw_triple(Key chain_value, u32 index, u32 pages) {
    Block block = chacha_block(chain_value, 0, index / 4, FAST_ROUNDS);
    // Chosen by comparison, because a variable index would move the block out of registers.
    Quad draw = block.quad[0];
    UNROLL for (u32 i = 1; i < 4; i++) if (index % 4 == i) draw = block.quad[i];
    Triple triple = {
        scale(draw.word[0], draw.word[1], pages),
        scale(draw.word[2], draw.word[3], pages),
        draw.word[0] % PAGE_BYTES,
    };
    return triple;
}

// One lane's share of a memory value. Every load is aligned, and the rotation is finished in registers.
THREAD int lane_dot(const Quad *dataset, Triple triple, u32 lane) {
    const Quad *first = dataset + (u64)triple.first_page * PAGE_QUADS;
    const Quad *second = dataset + (u64)triple.second_page * PAGE_QUADS;
    int sum = 0;
    UNROLL for (u32 pass = 0; pass < PAGE_QUADS / LANES; pass++) {
        u32 at = pass * LANES + lane, rotated = at + triple.rotation / 16, words[8];
        Quad left = first[at], low = second[rotated % PAGE_QUADS], high = second[(rotated + 1) % PAGE_QUADS];
        UNROLL for (int i = 0; i < 4; i++) { words[i] = low.word[i]; words[4 + i] = high.word[i]; }
        UNROLL for (int i = 0; i < 6; i++) words[i] = triple.rotation & 8 ? words[i + 2] : words[i];
        UNROLL for (int i = 0; i < 5; i++) words[i] = triple.rotation & 4 ? words[i + 1] : words[i];
        UNROLL for (int i = 0; i < 4; i++)
            sum = add_int8_products(left.word[i], funnel(words[i], words[i + 1], triple.rotation % 4 * 8), sum);
    }
    return sum;
}

// Value `index` of a product that is `rows` square, and stored `stride` values a row.
THREAD int unpadded_value(const int *product, u32 rows, u32 stride, u64 index) {
    return product[index / rows * stride + index % rows];
}

THREAD void blake3_mix(u32 *s, int a, int b, int c, int d, u32 first, u32 second) {
    s[a] += s[b] + first; s[d] = rotate_right(s[d] ^ s[a], 16);
    s[c] += s[d]; s[b] = rotate_right(s[b] ^ s[c], 12);
    s[a] += s[b] + second; s[d] = rotate_right(s[d] ^ s[a], 8);
    s[c] += s[d]; s[b] = rotate_right(s[b] ^ s[c], 7);
}

// Compresses a full block of a message's first chunk into `hash`. No message here has a second chunk.
THREAD void blake3_compress(Hash *hash, Block block, u32 flags) {
    u32 s[16] = {0, 0, 0, 0, 0, 0, 0, 0, 0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0, 0, 64, flags};
    u32 m[16];
    UNROLL for (int i = 0; i < 8; i++) s[i] = hash->word[i];
    UNROLL for (int i = 0; i < 16; i++) m[i] = block.quad[i / 4].word[i % 4];
    UNROLL for (int round = 0; round < 7; round++) {
        UNROLL for (int i = 0; i < 4; i++) blake3_mix(s, i, 4 + i, 8 + i, 12 + i, m[2 * i], m[2 * i + 1]);
        UNROLL for (int i = 0; i < 4; i++)
            blake3_mix(s, i, 4 + (i + 1) % 4, 8 + (i + 2) % 4, 12 + (i + 3) % 4, m[8 + 2 * i], m[9 + 2 * i]);
        u32 permuted[16] = {m[2], m[6], m[3], m[10], m[7], m[0], m[4], m[13],
                            m[1], m[11], m[12], m[5], m[9], m[14], m[15], m[8]};
        UNROLL for (int i = 0; i < 16; i++) m[i] = permuted[i];
    }
    UNROLL for (int i = 0; i < 8; i++) hash->word[i] = s[i] ^ s[8 + i];
}

THREAD Hash blake3_start(Key tag) {
    Hash hash;
    UNROLL for (int i = 0; i < 8; i++) hash.word[i] = tag.word[i];
    return hash;
}

// `values` is padded with zeros to a whole leaf.
THREAD Hash leaf_hash(Key tag, const Block *values, u64 leaf) {
    Hash hash = blake3_start(tag);
    UNROLL for (int i = 0; i < LEAF_BLOCKS; i++) {
        u32 flags = KEYED_HASH | (i == 0 ? CHUNK_START : 0) | (i == LEAF_BLOCKS - 1 ? CHUNK_END | ROOT : 0);
        blake3_compress(&hash, values[leaf * LEAF_BLOCKS + i], flags);
    }
    return hash;
}

THREAD Hash parent_hash(Key tag, const Hash *children, u64 child_count, u64 parent) {
    Hash hash = blake3_start(tag), left = children[2 * parent], right = {{0}};
    if (2 * parent + 1 < child_count) right = children[2 * parent + 1];
    Block pair;
    UNROLL for (int i = 0; i < 8; i++) {
        pair.quad[i / 4].word[i % 4] = left.word[i];
        pair.quad[2 + i / 4].word[i % 4] = right.word[i];
    }
    blake3_compress(&hash, pair, KEYED_HASH | CHUNK_START | CHUNK_END | ROOT);
    return hash;
}
