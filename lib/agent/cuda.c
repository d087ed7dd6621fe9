#include "agent/cuda.h"

#include "agent/driver.h"
#include "base/time.h"

#include <stdio.h>

#define BLOCKS 256
#define THREADS 256
#define VALUES (BLOCKS * THREADS)
#define FACTOR 2654435761U

/* values[i] = values[i] * factor + i. The driver compiles it for whatever device there is. */
static const char ptx[] = ".version 6.0\n"
                          ".target sm_50\n"
                          ".address_size 64\n"
                          ".visible .entry canary(.param .u64 values, .param .u32 factor)\n"
                          "{\n"
                          "    .reg .u32 %block, %width, %thread, %i, %factor, %value;\n"
                          "    .reg .u64 %start, %at;\n"
                          "    mov.u32 %block, %ctaid.x;\n"
                          "    mov.u32 %width, %ntid.x;\n"
                          "    mov.u32 %thread, %tid.x;\n"
                          "    mad.lo.u32 %i, %block, %width, %thread;\n"
                          "    ld.param.u64 %start, [values];\n"
                          "    ld.param.u32 %factor, [factor];\n"
                          "    cvta.to.global.u64 %start, %start;\n"
                          "    mad.wide.u32 %at, %i, 4, %start;\n"
                          "    ld.global.u32 %value, [%at];\n"
                          "    mad.lo.u32 %value, %value, %factor, %i;\n"
                          "    st.global.u32 [%at], %value;\n"
                          "    ret;\n"
                          "}\n";

/* From cuda.h, so that the build needs nothing of NVIDIA's. Each returns 0 for success. */
struct CUctx_st;
struct CUmod_st;
struct CUfunc_st;
struct CUstream_st;

static struct {
    unsigned (*cuGetErrorName)(unsigned code, const char **name);
    unsigned (*cuGetErrorString)(unsigned code, const char **text);
    unsigned (*cuInit)(unsigned flags);
    unsigned (*cuDriverGetVersion)(int *version);
    unsigned (*cuDeviceGetCount)(int *count);
    unsigned (*cuDeviceGet)(int *device, int ordinal);
    unsigned (*cuCtxCreate_v2)(struct CUctx_st **context, unsigned flags, int device);
    unsigned (*cuCtxSynchronize)(void);
    unsigned (*cuCtxDestroy_v2)(struct CUctx_st *context);
    unsigned (*cuModuleLoadData)(struct CUmod_st **module, const void *image);
    unsigned (*cuModuleGetFunction)(struct CUfunc_st **kernel, struct CUmod_st *module,
                                    const char *name);
    unsigned (*cuMemAlloc_v2)(unsigned long long *address, size_t size);
    unsigned (*cuMemcpyHtoD_v2)(unsigned long long to, const void *from, size_t size);
    unsigned (*cuMemcpyDtoH_v2)(void *to, unsigned long long from, size_t size);
    unsigned (*cuLaunchKernel)(struct CUfunc_st *kernel, unsigned grid_x, unsigned grid_y,
                               unsigned grid_z, unsigned block_x, unsigned block_y,
                               unsigned block_z, unsigned shared_bytes, struct CUstream_st *stream,
                               void **parameters, void **extra);
} cuda;

#define ENTRY(name)       \
    {                     \
#name, &cuda.name \
    }

static const struct agent_driver_entry entries[] = {
    ENTRY(cuGetErrorName),     ENTRY(cuGetErrorString),    ENTRY(cuInit),
    ENTRY(cuDriverGetVersion), ENTRY(cuDeviceGetCount),    ENTRY(cuDeviceGet),
    ENTRY(cuCtxCreate_v2),     ENTRY(cuCtxSynchronize),    ENTRY(cuCtxDestroy_v2),
    ENTRY(cuModuleLoadData),   ENTRY(cuModuleGetFunction), ENTRY(cuMemAlloc_v2),
    ENTRY(cuMemcpyHtoD_v2),    ENTRY(cuMemcpyDtoH_v2),     ENTRY(cuLaunchKernel),
};

struct progress {
    char place[32]; /* "device 3: ", or empty */
    struct error *doing;
};

static bool succeeded(const struct progress *progress, unsigned code)
{
    const char *name = NULL, *text = NULL;
    struct error call = *progress->doing;

    if (!code)
        return true;
    cuda.cuGetErrorName(code, &name);
    cuda.cuGetErrorString(code, &text);
    return error_set(progress->doing, "%s: %s (%u): %s", call.text, name ?: "error", code,
                     text ?: "the driver has no words for it");
}

#define CALL(progress, function, ...)                                 \
    (error_set((progress)->doing, "%s" #function, (progress)->place), \
     succeeded(progress, cuda.function(__VA_ARGS__)))

/* Destroying the context frees the rest. After a failure, the process's end does. */
static bool launch(const struct progress *progress, int ordinal, uint32_t values[VALUES])
{
    int device;
    struct CUctx_st *context;
    struct CUmod_st *module;
    struct CUfunc_st *kernel;
    unsigned long long address;
    uint32_t factor = FACTOR;
    void *parameters[] = {&address, &factor};
    size_t size = VALUES * sizeof(*values);

    return CALL(progress, cuDeviceGet, &device, ordinal) &&
           CALL(progress, cuCtxCreate_v2, &context, 0, device) &&
           CALL(progress, cuModuleLoadData, &module, ptx) &&
           CALL(progress, cuModuleGetFunction, &kernel, module, "canary") &&
           CALL(progress, cuMemAlloc_v2, &address, size) &&
           CALL(progress, cuMemcpyHtoD_v2, address, values, size) &&
           CALL(progress, cuLaunchKernel, kernel, BLOCKS, 1, 1, THREADS, 1, 1, 0, NULL, parameters,
                NULL) &&
           CALL(progress, cuCtxSynchronize) &&
           CALL(progress, cuMemcpyDtoH_v2, values, address, size) &&
           CALL(progress, cuCtxDestroy_v2, context);
}

static bool prove_device(struct progress *progress, int ordinal)
{
    /* No answer that an earlier canary left in the device's memory is right for this one. */
    uint32_t first = (uint32_t)time_now() + (uint32_t)ordinal;
    AUTO_FREE uint32_t *values = mem_alloc(VALUES, sizeof(*values));

    snprintf(progress->place, sizeof(progress->place), "device %d: ", ordinal);
    for (uint32_t i = 0; i < VALUES; i++)
        values[i] = first + i;
    if (!launch(progress, ordinal, values))
        return false;
    for (uint32_t i = 0; i < VALUES; i++) {
        uint32_t right = (first + i) * FACTOR + i;

        if (values[i] != right)
            return error_set(progress->doing, "%swrong answer: thread %u computed %u, not %u",
                             progress->place, i, values[i], right);
    }
    return true;
}

bool agent_cuda_prove(struct error *doing)
{
    struct progress progress = {.doing = doing};
    int count = 0, version = 0;

    error_set(doing, "dlopen");
    if (!agent_driver_load("libcuda.so.1", entries, COUNT_OF(entries), doing))
        return error_wrap(doing, "dlopen");
    /* The driver asks for its compiler by name, and would miss it in a folder that only we search.
     */
    agent_driver_load("libnvidia-ptxjitcompiler.so.1", NULL, 0, NULL);
    if (!CALL(&progress, cuInit, 0) || !CALL(&progress, cuDriverGetVersion, &version) ||
        !CALL(&progress, cuDeviceGetCount, &count))
        return false;
    if (count < 1)
        return error_set(doing, "cuDeviceGetCount: no device is visible");
    for (int i = 0; i < count; i++)
        if (!prove_device(&progress, i))
            return false;
    error_set(doing, "a kernel ran on %d device%s, with CUDA %d.%d", count, count == 1 ? "" : "s",
              version / 1000, version % 1000 / 10);
    return true;
}
