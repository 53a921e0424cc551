// How threads share out the work of threads.h, which is compiled in front of this file with GROUP_THREADS set.

#define KERNEL extern "C" __global__ __launch_bounds__(GROUP_THREADS) void
#define ALL_LANES 0xffffffffu

THREAD u64 thread_index() { return (u64)blockIdx.x * GROUP_THREADS + threadIdx.x; }

// `blocks` is a multiple of LANES, so a warp is wholly inside or outside it.
KERNEL write_streams(Quad *output, u64 blocks, Key key, u64 first_stream, u32 stream_shift, u32 rounds) {
    // Staged, so that a warp stores adjacent quads. The fifth column keeps lanes on different banks.
    __shared__ Quad staged[GROUP_THREADS][5];
    u64 index = thread_index();
    if (index >= blocks) return;
    Block block = streams_block(key, first_stream, stream_shift, rounds, index);
    UNROLL for (int i = 0; i < 4; i++) staged[threadIdx.x][i] = block.quad[i];
    __syncwarp();
    u32 lane = threadIdx.x % LANES;
    UNROLL for (u32 pass = 0; pass < 4; pass++) {
        u32 at = pass * LANES + lane;
        output[(index - lane) * 4 + at] = staged[threadIdx.x - lane + at / 4][at % 4];
    }
}

// Each lane draws one triple, and the warp then reads their pages together, one triple at a time.
KERNEL multiply_pages(int *values, u64 count, const Quad *__restrict__ dataset, u32 pages, Key chain_value) {
    u64 index = thread_index();
    u32 lane = threadIdx.x % LANES;
    if (index - lane >= count) return;
    Triple own = draw_triple(chain_value, (u32)index, pages);
    int value = 0;
    for (u32 owner = 0; owner < LANES; owner++) {
        Triple triple = {
            __shfl_sync(ALL_LANES, own.first_page, owner),
            __shfl_sync(ALL_LANES, own.second_page, owner),
            __shfl_sync(ALL_LANES, own.rotation, owner),
        };
        int sum = lane_dot(dataset, triple, lane);
        UNROLL for (int span = LANES / 2; span > 0; span /= 2) sum += __shfl_xor_sync(ALL_LANES, sum, span);
        if (lane == owner) value = sum;
    }
    if (index < count) values[index] = value;
}

KERNEL drop_padding(int *values, u64 count, const int *product, u32 rows, u32 stride) {
    u64 index = thread_index();
    if (index < count) values[index] = unpadded_value(product, rows, stride, index);
}

KERNEL hash_leaves(Hash *hashes, u64 leaves, const Block *__restrict__ values, Key tag) {
    u64 index = thread_index();
    if (index < leaves) hashes[index] = leaf_hash(tag, values, index);
}

// A level's parents are stored straight after it.
KERNEL hash_parents(Hash *level, u64 parents, u64 children, Key tag) {
    u64 index = thread_index();
    if (index < parents) level[children + index] = parent_hash(tag, level, children, index);
}
