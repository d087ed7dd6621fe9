/* From the checks to a verified file, and the way back from any point between. */
#include "agent/snapshot/criu.h"
#include "agent/snapshot/files.h"
#include "agent/snapshot/room.h"
#include "agent/snapshot/snapshot.h"
#include "agent/snapshot/store.h"
#include "agent/snapshot/tree.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

struct taking {
    const struct snapshot_task *task;
    const char *folder, *job;
    duration_ms deadline;
    struct snapshot_places places;
    struct snapshot_state state;
    struct snapshot_image *image;
    int64_t bytes; /* about how many it will have */
    int fd;        /* the draft's, until it is synced */
};

static void taking_clear(struct taking *taking)
{
    snapshot_image_free(taking->image);
    mem_close_at(&taking->fd);
}

static void allow_stopping(bool allows)
{
    sigset_t stop;

    sigemptyset(&stop);
    sigaddset(&stop, SIGTERM);
    signal(SIGTERM, SIG_DFL);
    sigprocmask(allows ? SIG_UNBLOCK : SIG_BLOCK, &stop, NULL);
}

static bool check(struct taking *taking, struct error *error)
{
    const struct snapshot_task *task = taking->task;
    struct snapshot_gpus *gpus = &taking->state.gpus;

    if (!snapshot_criu_check(error) || !snapshot_tree_check(task->root, error) ||
        (snapshot_gpu_is_used(task->root) &&
         !snapshot_gpu_describe(gpus, snapshot_driver_patience(task, 0), error)))
        return false;

    struct snapshot_needs needs = {gpus->used_bytes, gpus->used_bytes +
                                                         snapshot_tree_bytes(task->root) +
                                                         snapshot_files_bytes(&taking->places)};
    if (!snapshot_room_check_memory(needs, error))
        return false;
    taking->bytes = needs.bytes;
    taking->fd = snapshot_store_create_draft(taking->folder, taking->job, error);
    return taking->fd >= 0 &&
           snapshot_room_check_volume(needs, taking->fd, taking->deadline, error);
}

/* A driver's call that was cut off would go on by itself, and the thaw would cross it. */
static bool suspend_gpus(struct taking *taking, struct error *error)
{
    const struct snapshot_task *task = taking->task;
    duration_ms patience = snapshot_driver_patience(task, taking->state.gpus.used_bytes);

    if (!taking->state.gpus.count)
        return true;
    allow_stopping(false);

    bool is_done = snapshot_gpu_suspend(task->root, &task->traces->suspended, patience, error);
    allow_stopping(true);
    taking->state.suspended = task->traces->suspended;
    return is_done;
}

static bool write_state(struct taking *taking, const char *notice_id, struct error *error)
{
    AUTO_STREAM struct snapshot_stream stream =
        snapshot_stream_create(taking->image, SNAPSHOT_STATE_STREAM);
    json_t *facts = snapshot_image_facts(taking->image);

    json_object_set_new(facts, "notice", jsonx_text(notice_id));
    json_object_set_new(facts, "circumstances", snapshot_circumstances(taking->task));
    return snapshot_stream_write(&stream, &taking->state, sizeof(taking->state), error) &&
           snapshot_stream_flush(&stream, error);
}

static duration_ms halfway(const struct taking *taking)
{
    return (time_monotonic() + taking->deadline) / 2;
}

/* The writing is slowed by its reading back only while it has as much time again to spare. */
static bool create_image(struct taking *taking, struct error *error)
{
    const struct envelope_key *key = &taking->task->grant->key;

    if (!(taking->image = snapshot_image_create(dup(taking->fd), key, error)))
        return false;

    int fd = snapshot_store_open(taking->folder, taking->job, SNAPSHOT_DRAFT, NULL);
    if (fd >= 0)
        snapshot_image_read_back(taking->image, fd, key,
                                 (struct snapshot_pace){taking->bytes, halfway(taking)});
    return true;
}

/* The job ran on until CRIU stopped it, so only then are its files and connections final. */
static bool write_image(struct taking *taking, const char *notice_id, struct error *error)
{
    const struct snapshot_task *task = taking->task;

    taking->state.clock_ms = snapshot_clock_ms();

    struct snapshot_criu_run run = snapshot_plan_criu(task, taking->image);
    return snapshot_criu_dump(&run, task->root, error) && snapshot_tree_check(task->root, error) &&
           snapshot_files_pack(&taking->places, taking->image, error) &&
           write_state(taking, notice_id, error) && snapshot_image_finish(taking->image, error);
}

/* It is opened as a restore would open it, and what has not been read back yet is, while the volume
 * catches up. Half of the time that is left is kept for that. */
static bool verify(struct taking *taking, struct checkpoint *result)
{
    struct error *error = &result->reason;
    int fd = snapshot_store_open(taking->folder, taking->job, SNAPSHOT_DRAFT, error);
    CLEANUP(snapshot_image_free_at)
    struct snapshot_image *image =
        fd < 0 ? NULL : snapshot_image_open(fd, &taking->task->grant->key, error);
    bool read_all;

    if (!image || !snapshot_image_verify(image, snapshot_image_checked(taking->image),
                                         halfway(taking), &read_all, error))
        return false;
    if (fsync(taking->fd) < 0)
        return error_errno(error, "cannot write it");
    if (!snapshot_store_advance(taking->folder, taking->job, SNAPSHOT_WHOLE, error))
        return false;
    *result = snapshot_as_checkpoint(taking->task, image);
    result->depth = read_all ? CHECKPOINT_CONTENT : CHECKPOINT_STRUCTURE;
    return true;
}

struct checkpoint snapshot_take_now(const struct snapshot_task *task, const char *notice_id,
                                    duration_ms deadline)
{
    const char *folder = task->settings->checkpoint_dir;
    const char *const left_out[] = {folder,
                                    task->work_folder,
                                    task->own_paths.notice,
                                    task->own_paths.word,
                                    task->known_paths.notice,
                                    task->known_paths.word,
                                    NULL};
    CLEANUP(taking_clear)
    struct taking taking = {task,
                            folder,
                            task->grant->job,
                            deadline,
                            {task->grant->folders, left_out, task->since},
                            {.root = task->root, .known_paths = task->known_paths},
                            .fd = -1};
    struct checkpoint result = {.verdict = CHECKPOINT_INVALID};

    allow_stopping(true);
    if (check(&taking, &result.reason) && suspend_gpus(&taking, &result.reason) &&
        create_image(&taking, &result.reason) && write_image(&taking, notice_id, &result.reason))
        verify(&taking, &result);
    return result;
}

bool snapshot_thaw(const struct snapshot_task *task, struct error *error)
{
    snapshot_criu_release(&task->traces->criu);
    snapshot_criu_tidy(task->work_folder);
    if (task->root) {
        snapshot_tree_drop_links(task->root);
        snapshot_tree_signal(task->root, SIGCONT);
    }
    return snapshot_gpu_resume(&task->traces->suspended, NULL,
                               snapshot_driver_patience(task, snapshot_tree_bytes(getppid())),
                               error);
}
