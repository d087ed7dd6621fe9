/* What /proc says about the job's processes. Without /proc, a process has no descendants, handles
 * no signal and writes nothing. None of this touches a volume. */
#pragma once

#include "base/list.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

typedef LIST(pid_t) agent_pids;

/* Those of `root` and its descendants that may be the training code. Free the items.
 *
 * One that launched no other command may be; a fork that kept its parent's command line is no other
 * command. One that did is either a launcher or a trainer with helpers. It counts unless it is a
 * known launcher, or `signal` is one on which launchers stop their children. PyTorch's data loaders
 * never count: they inherit the trainer's handler, and must not act on it. */
agent_pids agent_process_leaves(pid_t root, int signal);

struct agent_shelled {
    agent_pids shells, commands;
};

/* Looks past `root` if it is a shell that has no trap for the signal, since such a shell would die
 * and pass nothing on, and so on downwards. Any other `root` is the one command. */
struct agent_shelled agent_process_past_shells(pid_t root, int signal);
void agent_shelled_clear(struct agent_shelled *shelled);

/* `root`, and then each living descendant after its parent. Free the items. */
agent_pids agent_process_tree(pid_t root);

void agent_process_kill_descendants(pid_t root);

/* From a line "LABEL: NUMBER", other than the first, of a file such as `status`; else 0. */
int64_t agent_process_number(pid_t pid, const char *file, const char *label, int base);

bool agent_process_handles(pid_t pid, int signal);

/* Whether it has the signal blocked or is in sigwait(), as one that takes it with no handler is. */
bool agent_process_awaits(pid_t pid, int signal);

/* The first file, at `path` or beneath it, that a descendant of `root` has open for writing, for
 * the caller to free; or NULL. `path` must be free of links. */
char *agent_process_find_writing(pid_t root, const char *path);
