/* Stands for both of NVIDIA's libraries in snapshots: the checkpoint calls, and a little memory.
 *
 * As with the real driver, a process with CUDA state holds a descriptor and a mapping of the
 * device, which its forks inherit and cannot use; a thread of that process does the work, so it
 * must be running; each call needs the state before it and reserved fields of zero; and CUDA calls
 * wait while it is locked. The file GPU_FILE says what the node has: "DEVICE MODEL DRIVER UUID_BYTE
 * USED_BYTES FAULT". A fault is a step, such as "checkpoint", which then fails, or "hang-" and a
 * step, which waits for as long as the file says so. */
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define GPU_FILE "/gpu/model"
#define BYTES 4096

enum { INVALID_VALUE = 1, NOT_INITIALIZED = 3, ILLEGAL_STATE = 401, UNKNOWN = 999 };
enum state { RUNNING, LOCKED, CHECKPOINTED };

struct gpu {
    char device[64], model[64], driver[64], fault[64];
    int uuid;
    long long used;
};

/* Between a process and whoever checkpoints it. */
struct control {
    volatile enum state state, wanted;
    int uuid;
    char device[64];
};

struct arguments {
    union {
        unsigned timeout;
        unsigned char (*pairs)[2][16];
    };
    uint64_t pair_count, reserved[6];
};

static int initialized, device;
static pid_t owner;
static struct control *own;
static char *memory, *saved;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct gpu node(void)
{
    struct gpu gpu = {0};
    FILE *file = fopen(GPU_FILE, "r");

    if (!file || fscanf(file, "%63s %63s %63s %d %lld %63s", gpu.device, gpu.model, gpu.driver,
                        &gpu.uuid, &gpu.used, gpu.fault) != 6)
        abort();
    fclose(file);
    return gpu;
}

static struct control *control_of(int pid, int flags)
{
    char path[64];

    sprintf(path, "/tmp/cuda-%d", pid);

    int fd = open(path, O_RDWR | flags, 0600);
    if (fd < 0 || ftruncate(fd, BYTES) < 0)
        return NULL;

    struct control *control = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    return control;
}

static void attach(void)
{
    device = open(own->device, O_RDWR);
    memory = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, device, 0);
}

static void *serve(void *unused)
{
    for (;;) {
        enum state wanted = own->wanted;

        if (wanted == own->state) {
            usleep(20000);
        } else if (own->state == RUNNING) {
            pthread_mutex_lock(&lock);
        } else if (wanted == RUNNING) {
            pthread_mutex_unlock(&lock);
        } else if (wanted == CHECKPOINTED) {
            saved = memcpy(malloc(BYTES), memory, BYTES);
            memset(memory, 0, BYTES);
            munmap(memory, BYTES);
            close(device);
        } else {
            attach();
            memcpy(memory, saved, BYTES);
            free(saved);
        }
        own->state = wanted;
    }
    return unused;
}

/* For the job, in place of a context and a kernel: adds to a number that is kept on the GPU. */
long long add_on_gpu(long long number)
{
    if (!owner) {
        struct gpu gpu = node();

        own = control_of(owner = getpid(), O_CREAT | O_TRUNC);
        own->uuid = gpu.uuid;
        strcpy(own->device, gpu.device);
        attach();
        memset(memory, 0, BYTES);
        pthread_create(&(pthread_t){0}, NULL, serve, NULL);
    }
    if (owner != getpid())
        abort();
    pthread_mutex_lock(&lock);
    number = *(long long *)memory += number;
    pthread_mutex_unlock(&lock);
    return number;
}

static int step(const char *name, int pid, enum state from, enum state to, struct arguments rest)
{
    struct control *control = control_of(pid, 0);
    struct gpu gpu = node();

    if (!initialized || !control)
        return NOT_INITIALIZED;
    if (memcmp(&rest, &(struct arguments){0}, sizeof(rest)) != 0)
        return INVALID_VALUE;
    if (control->state != from)
        return ILLEGAL_STATE;
    for (; strncmp(gpu.fault, "hang-", 5) == 0 && strcmp(gpu.fault + 5, name) == 0; gpu = node())
        usleep(50000);
    if (strcmp(gpu.fault, name) == 0)
        return UNKNOWN;
    strcpy(control->device, gpu.device);
    control->uuid = gpu.uuid;
    for (control->wanted = to; control->state != to;)
        usleep(5000);
    return 0;
}

int cuCheckpointProcessGetState(int pid, int *state)
{
    struct control *control = control_of(pid, 0);

    if (!initialized || !control)
        return NOT_INITIALIZED;
    *state = control->state;
    return 0;
}

int cuCheckpointProcessLock(int pid, struct arguments *arguments)
{
    struct arguments rest = *arguments;

    rest.timeout = 0;
    return step("lock", pid, RUNNING, LOCKED, rest);
}

int cuCheckpointProcessCheckpoint(int pid, struct arguments *arguments)
{
    return step("checkpoint", pid, LOCKED, CHECKPOINTED, *arguments);
}

/* Another GPU must be paired with the old one. */
int cuCheckpointProcessRestore(int pid, struct arguments *arguments)
{
    struct control *control = control_of(pid, 0);
    struct arguments rest = *arguments;
    int uuid = node().uuid;

    if (control && control->uuid != uuid) {
        if (rest.pair_count != 1 || rest.pairs[0][0][0] != control->uuid ||
            rest.pairs[0][1][0] != uuid)
            return INVALID_VALUE;
        rest.pairs = NULL;
        rest.pair_count = 0;
    }
    return step("restore", pid, CHECKPOINTED, LOCKED, rest);
}

int cuCheckpointProcessUnlock(int pid, struct arguments *arguments)
{
    return step("unlock", pid, LOCKED, RUNNING, *arguments);
}

int cuInit(unsigned flags)
{
    initialized = !flags;
    return flags ? INVALID_VALUE : 0;
}

int cuGetErrorName(int code, const char **name)
{
    *name = code == UNKNOWN ? "CUDA_ERROR_UNKNOWN" : "CUDA_ERROR_INVALID_VALUE";
    return 0;
}

#define ANSWER(statement) return initialized ? ((statement), 0) : NOT_INITIALIZED

int cuDriverGetVersion(int *version)
{
    ANSWER(*version = 13000);
}

int cuDeviceGetCount(int *count)
{
    ANSWER(*count = 1);
}

int cuDeviceGet(int *handle, int ordinal)
{
    ANSWER(*handle = ordinal);
}

int cuDeviceGetName(char *name, int size, int handle)
{
    ANSWER(snprintf(name, size, "%s", node().model));
}

int cuDeviceGetUuid_v2(char uuid[16], int handle)
{
    ANSWER(memset(uuid, node().uuid, 16));
}

int cuDeviceTotalMem_v2(size_t *bytes, int handle)
{
    ANSWER(*bytes = (size_t)1 << 50);
}

int nvmlInit_v2(void)
{
    return cuInit(0);
}

int nvmlSystemGetDriverVersion(char *version, unsigned size)
{
    ANSWER(snprintf(version, size, "%s", node().driver));
}

int nvmlDeviceGetHandleByUUID(const char *uuid, void **handle)
{
    char own_uuid[] = "GPU-xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx", digits[9];

    sprintf(digits, "%02x", node().uuid);
    for (int i = 0, digit = 0; own_uuid[i]; i++)
        if (own_uuid[i] == 'x')
            own_uuid[i] = digits[digit++ % 2];
    if (strcmp(uuid, own_uuid) != 0)
        return INVALID_VALUE;
    ANSWER(*handle = &initialized);
}

int nvmlDeviceGetMemoryInfo(void *handle, unsigned long long total_free_used[3])
{
    ANSWER(total_free_used[2] = node().used);
}
