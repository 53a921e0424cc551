// A stand-in for NVIDIA's management library. `host.h` gives it INIT_STATUS, COUNT_STATUS and GPUS.

#include <stdio.h>

typedef struct { const char *name; unsigned long long total_mib; int status; } Gpu;
typedef struct { unsigned version; unsigned long long total, reserved, free, used; } Memory;

#include "host.h"

// The last entry keeps the array from being empty.
static const Gpu gpus[] = {GPUS{0}};

int nvmlInit_v2(void) { return INIT_STATUS; }

int nvmlShutdown(void) { return 0; }

int nvmlSystemGetDriverVersion(char *version, unsigned size) {
    snprintf(version, size, "580.95.05");
    return 0;
}

int nvmlDeviceGetCount_v2(unsigned *count) {
    *count = sizeof gpus / sizeof *gpus - 1;
    return COUNT_STATUS;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, const Gpu **gpu) {
    *gpu = &gpus[index];
    return gpus[index].status;
}

int nvmlDeviceGetName(const Gpu *gpu, char *name, unsigned size) {
    snprintf(name, size, "%s", gpu->name);
    return 0;
}

int nvmlDeviceGetUUID(const Gpu *gpu, char *uuid, unsigned size) {
    snprintf(uuid, size, "GPU-%d", (int)(gpu - gpus));
    return 0;
}

int nvmlDeviceGetMemoryInfo_v2(const Gpu *gpu, Memory *memory) {
    memory->total = gpu->total_mib << 20;
    memory->used = memory->total / 4;
    memory->free = memory->total - memory->used;
    return 0;
}
