#include "agent/snapshot/tracee.h"

#include "agent/snapshot/tree.h"
#include "base/compare.h"
#include "base/text.h"

#include <elf.h>
#include <errno.h>
#include <linux/futex.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <time.h>

#if defined(__x86_64__)
static const unsigned char instruction[] = {0x0f, 0x05}; /* syscall */
#define ALIGNMENT 1
#define COUNTER(r) (r).rip
#define NUMBER(r) (r).rax
#define ARGUMENT(r, n) (*(__typeof__(&(r).rdi)[]){&(r).rdi, &(r).rsi, &(r).rdx, &(r).r10}[n])
#define FORGET_CALL(r) ((r).orig_rax = -1ULL) /* or the kernel would restart the one under way */
#elif defined(__aarch64__)
static const unsigned char instruction[] = {0x01, 0x00, 0x00, 0xd4}; /* svc #0 */
#define ALIGNMENT 4
#define COUNTER(r) (r).pc
#define NUMBER(r) (r).regs[8]
#define ARGUMENT(r, n) (r).regs[n]
#define FORGET_CALL(r) ((void)0) /* the kernel has, before the stop */
#else
#error "add this architecture's registers"
#endif

#define SYSCALL_STOP (SIGTRAP | 0x80)
#define MOST_VDSO_BYTES 65536

typedef struct user_regs_struct registers;

static bool move_registers(enum __ptrace_request way, pid_t pid, registers *all)
{
    return ptrace(way, pid, NT_PRSTATUS, &(struct iovec){all, sizeof(*all)}) == 0;
}

static bool move_memory(__typeof__(process_vm_readv) *way, pid_t pid, unsigned long address,
                        void *data, size_t size)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it is an address in the other process */
    struct iovec here = {data, size}, there = {(void *)address, size};

    return way(pid, &here, 1, &there, 1, 0) == (ssize_t)size;
}

/* Until it stops at a system call, or else because it was told to. Signals go on to it. */
static bool await_stop(pid_t pid, bool at_call)
{
    for (int status; waitpid(pid, &status, __WALL) == pid && WIFSTOPPED(status);) {
        bool is_event = status >> 16 == PTRACE_EVENT_STOP;
        bool is_call = WSTOPSIG(status) == SYSCALL_STOP;

        if (at_call ? is_call : is_event)
            return true;
        ptrace(at_call ? PTRACE_SYSCALL : PTRACE_CONT, pid, 0,
               is_event || is_call ? 0 : WSTOPSIG(status));
        if (!at_call)
            ptrace(PTRACE_INTERRUPT, pid, 0, 0);
    }
    errno = ESRCH;
    return false;
}

static bool seize(pid_t pid)
{
    return ptrace(PTRACE_SEIZE, pid, 0, PTRACE_O_TRACESYSGOOD) == 0 &&
           ptrace(PTRACE_INTERRUPT, pid, 0, 0) == 0 && await_stop(pid, false);
}

/* The vDSO has one, so none of the job's code need be overwritten. 0 if there is none. */
static unsigned long find_instruction(pid_t pid)
{
    CLEANUP(snapshot_holdings_clear) snapshot_holdings holdings = snapshot_tree_holdings(pid);
    AUTO_FREE unsigned char *code = mem_alloc(MOST_VDSO_BYTES, 1);

    LIST_EACH(each, &holdings) {
        size_t size = LESSER(each->length, (size_t)MOST_VDSO_BYTES);

        if (!text_equal(each->path, "[vdso]") ||
            !move_memory(process_vm_readv, pid, each->address, code, size))
            continue;
        for (size_t at = 0; at + sizeof(instruction) <= size; at += ALIGNMENT)
            if (memcmp(code + at, instruction, sizeof(instruction)) == 0)
                return each->address + at;
    }
    return 0;
}

static bool make_call(pid_t pid, registers own, unsigned long address,
                      const struct snapshot_syscall *call)
{
    COUNTER(own) = address;
    NUMBER(own) = (unsigned long)call->number;
    ARGUMENT(own, 0) = call->arguments[0];
    ARGUMENT(own, 1) = call->arguments[1];
    FORGET_CALL(own);
    /* Into the call, and out of it. */
    return move_registers(PTRACE_SETREGSET, pid, &own) && ptrace(PTRACE_SYSCALL, pid, 0, 0) == 0 &&
           await_stop(pid, true) && ptrace(PTRACE_SYSCALL, pid, 0, 0) == 0 && await_stop(pid, true);
}

/* Its registers go back at the same kind of stop as they were read at, since only from there does
 * the kernel restart a call that the first stop interrupted. */
static bool make_calls(pid_t pid, unsigned long address, const snapshot_syscalls *calls)
{
    uint64_t mask, all = UINT64_MAX;
    registers own;
    bool made = true;

    if (!move_registers(PTRACE_GETREGSET, pid, &own) ||
        ptrace(PTRACE_GETSIGMASK, pid, sizeof(mask), &mask) < 0 ||
        ptrace(PTRACE_SETSIGMASK, pid, sizeof(all), &all) < 0)
        return false;
    LIST_EACH(call, calls)
        made = made && make_call(pid, own, address, call);
    return ptrace(PTRACE_INTERRUPT, pid, 0, 0) == 0 && ptrace(PTRACE_CONT, pid, 0, 0) == 0 &&
           await_stop(pid, false) && move_registers(PTRACE_SETREGSET, pid, &own) &&
           ptrace(PTRACE_SETSIGMASK, pid, sizeof(mask), &mask) == 0 && made;
}

bool snapshot_tracee_call(pid_t pid, const snapshot_syscalls *calls, struct error *error)
{
    unsigned long address = find_instruction(pid);
    bool made = address && seize(pid) && make_calls(pid, address, calls);
    int cause = address ? errno : ENOEXEC;

    ptrace(PTRACE_DETACH, pid, 0, 0);
    return made || !snapshot_tree_lives(pid) ||
           error_set(error, "cannot trace process %d: %s", pid, strerror(cause));
}

/* Where the call that it is about to make keeps a deadline on the monotonic clock, or 0. */
static unsigned long find_deadline(registers own)
{
    if (NUMBER(own) == SYS_clock_nanosleep && ARGUMENT(own, 0) == CLOCK_MONOTONIC &&
        ARGUMENT(own, 1) & TIMER_ABSTIME)
        return ARGUMENT(own, 2);
    if (NUMBER(own) == SYS_futex &&
        ((unsigned)ARGUMENT(own, 1) & ~(unsigned)FUTEX_PRIVATE_FLAG) == FUTEX_WAIT_BITSET)
        return ARGUMENT(own, 3);
    return 0;
}

/* CRIU has stepped a thread that was waiting back to the instruction of its call. */
static void move_deadline(pid_t thread, duration_ms by)
{
    unsigned char next[sizeof(instruction)];
    struct timespec deadline;
    registers own;

    if (!move_registers(PTRACE_GETREGSET, thread, &own) || !find_deadline(own) ||
        !move_memory(process_vm_readv, thread, COUNTER(own), next, sizeof(next)) ||
        memcmp(next, instruction, sizeof(next)) != 0 ||
        !move_memory(process_vm_readv, thread, find_deadline(own), &deadline, sizeof(deadline)))
        return;
    deadline.tv_sec = GREATER(deadline.tv_sec + by / SECOND_MS, (time_t)0);
    move_memory(process_vm_writev, thread, find_deadline(own), &deadline, sizeof(deadline));
}

void snapshot_tracee_move_deadlines(pid_t pid, duration_ms by)
{
    AUTO_FREE char *path = mem_printf("/proc/%d/task", pid);
    AUTO_DIR DIR *threads = opendir(path);

    for (const struct dirent *entry; threads && (entry = readdir(threads));) {
        pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);

        if (thread > 0 && seize(thread)) {
            move_deadline(thread, by);
            ptrace(PTRACE_DETACH, thread, 0, 0);
        }
    }
}
