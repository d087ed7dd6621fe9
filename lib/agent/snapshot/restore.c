/* From a file to a job that runs, or to a container in which nothing of it is left. */
#include "agent/snapshot/criu.h"
#include "agent/snapshot/files.h"
#include "agent/snapshot/snapshot.h"
#include "agent/snapshot/store.h"
#include "agent/snapshot/tracee.h"
#include "agent/snapshot/tree.h"
#include "base/text.h"

#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

/* The claim comes before all else, so that one which crashes its pod is not tried again. */
static struct snapshot_image *claim(const struct snapshot_task *task, struct error *error)
{
    const struct snapshot_grant *grant = task->grant;
    const char *folder = task->settings->checkpoint_dir;

    if (!snapshot_store_advance(folder, grant->job, SNAPSHOT_CLAIMED, error))
        return NULL;

    int fd = snapshot_store_open(folder, grant->job, SNAPSHOT_CLAIMED, error);
    return fd < 0 ? NULL : snapshot_image_open(fd, &grant->key, error);
}

static bool read_state(struct snapshot_image *image, struct snapshot_state *state,
                       struct error *error)
{
    AUTO_STREAM struct snapshot_stream stream = {0};

    if (!snapshot_stream_open(image, SNAPSHOT_STATE_STREAM, &stream))
        return error_set(error, "it lacks the job's state");
    return snapshot_stream_read(&stream, state, sizeof(*state), error);
}

static bool check_gpus(const struct snapshot_task *task, const struct snapshot_gpus *before,
                       struct error *error)
{
    struct snapshot_gpus now;

    if (!before->count)
        return true;
    if (!snapshot_gpu_describe(&now, snapshot_driver_patience(task, 0), error))
        return false;
    return text_equal(before->kind, now.kind) ||
           error_set(error, "it was taken on %s, and this is %s", before->kind, now.kind);
}

static bool check(const struct snapshot_task *task, const json_t *facts,
                  const struct snapshot_state *state, struct error *error)
{
    json_auto_t *now = snapshot_circumstances(task);

    if (!text_equal(jsonx_string(facts, "notice"), task->grant->restores))
        return error_set(error, "it is not the one that this job's latest recall took");
    return snapshot_compare_circumstances(json_object_get(facts, "circumstances"), now, error) &&
           snapshot_criu_check(error) && check_gpus(task, &state->gpus, error);
}

static void redirect(const char *known, const char *own)
{
    if (!*known || !*own || text_equal(known, own))
        return;
    unlink(known);
    if (symlink(own, known) < 0)
        return; /* it then hears no notice in that file, and is snapshotted all the same */
}

/* On a node that has been up for less time, a thread would sleep until that one's clock had caught
 * up. A container cannot have a clock of its own. */
static void mend_deadlines(const struct snapshot_state *state)
{
    AUTO_LIST agent_pids tree = agent_process_tree(state->root);
    duration_ms jump = snapshot_clock_ms() - state->clock_ms;

    if (jump < 0)
        LIST_EACH(pid, &tree)
            snapshot_tracee_move_deadlines(*pid, jump);
}

static bool revive(const struct snapshot_task *task, struct snapshot_image *image,
                   const struct snapshot_state *state, struct error *error)
{
    struct snapshot_criu_run run = snapshot_plan_criu(task, image);

    redirect(state->known_paths.notice, task->own_paths.notice);
    redirect(state->known_paths.word, task->own_paths.word);
    if (!snapshot_criu_restore(&run, error))
        return false;
    task->traces->root = state->root;
    mend_deadlines(state);
    snapshot_tree_drop_links(state->root);
    snapshot_tree_raise_pids();
    snapshot_tree_signal(state->root, SIGCONT);
    return snapshot_gpu_resume(&state->suspended, &state->gpus,
                               snapshot_driver_patience(task, state->gpus.used_bytes), error);
}

struct checkpoint snapshot_restore(const struct snapshot_task *task,
                                   struct snapshot_paths *known_paths)
{
    struct checkpoint result = {.verdict = CHECKPOINT_INVALID};
    struct error *error = &result.reason;
    CLEANUP(snapshot_image_free_at) struct snapshot_image *image = claim(task, error);
    snapshot_unpacking unpacking = {0};
    struct snapshot_state state = {0};

    prctl(PR_SET_CHILD_SUBREAPER, 1);
    if (image && read_state(image, &state, error) &&
        check(task, snapshot_image_facts(image), &state, error) &&
        snapshot_files_unpack(image, &unpacking, error) && revive(task, image, &state, error))
        result = snapshot_as_checkpoint(task, image);
    else
        snapshot_tree_kill_descendants();
    *known_paths = state.known_paths;
    snapshot_files_end(&unpacking, result.verdict == CHECKPOINT_VALID);
    return result;
}
