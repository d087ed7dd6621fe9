#include "agent/snapshot/snapshot.h"

#include "agent/snapshot/store.h"
#include "agent/status.h"
#include "agent/verifier.h"
#include "base/text.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <time.h>

#define SLOWEST_GPU_BYTES_PER_MS 200000 /* a seventh of what was measured */

/* What tells the job's own newest checkpoint from any other, or "" if it has none. No clocks are
 * compared. The content is not read, so the answer does not depend on the time that there is. */
static char *mark_own_checkpoint(const struct agent_settings *settings)
{
    AUTO_LISTING struct checkpoint_listing *listing =
        settings->verify_command
            ? NULL
            : checkpoint_list(settings->checkpoint_dir, settings->checkpoint_pattern);
    struct checkpoint found = listing ? checkpoint_find(listing, CHECKPOINT_SKIP_CONTENT)
                                      : agent_verifier_run(settings, settings->verify_timeout);
    struct stat status = {0};

    if (found.verdict != CHECKPOINT_VALID)
        return mem_strdup("");
    if (listing && (stat(found.path, &status) < 0 || S_ISDIR(status.st_mode)))
        status.st_mtime = 0; /* a folder's changes with any log in it */
    return mem_printf("%s %" PRId64 " %s %lld", found.path, found.step, found.digest,
                      (long long)status.st_mtime);
}

/* An indexed Job's pods run one command, and each does other work. */
json_t *snapshot_circumstances(const struct snapshot_task *task)
{
    AUTO_FREE char *checkpoint = mark_own_checkpoint(task->settings);
    json_t *command = mem_check(json_array());
    struct utsname system;

    for (char *const *word = task->settings->command; *word; word++)
        json_array_append_new(command, json_string(digest_of(*word, strlen(*word)).text));
    uname(&system);
    return mem_check(json_pack("{s:s,s:o,s:o,s:s,s:o}", "image", task->grant->image, "command",
                               command, "completion index",
                               jsonx_text(getenv("JOB_COMPLETION_INDEX") ?: ""), "architecture",
                               system.machine, "checkpoint", jsonx_text(checkpoint)));
}

bool snapshot_compare_circumstances(const json_t *before, const json_t *now, struct error *error)
{
    const char *name;
    json_t *value;

    json_object_foreach((json_t *)now, name, value) {
        const json_t *was = json_object_get(before, name);

        if (json_equal(was, value))
            continue;
        if (!json_is_string(was) || !json_is_string(value))
            return error_set(error, "it was taken with another %s", name);
        if (!text_equal(name, "checkpoint"))
            return error_set(error, "it was taken with the %s %s, and this is %s", name,
                             json_string_value(was), json_string_value(value));
        if (json_string_length(value))
            return error_set(error, "the job has saved a newer checkpoint of its own");
    }
    return true;
}

int64_t snapshot_clock_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * SECOND_MS + now.tv_nsec / 1000000;
}

struct snapshot_criu_run snapshot_plan_criu(const struct snapshot_task *task,
                                            struct snapshot_image *image)
{
    return (struct snapshot_criu_run){image, task->work_folder, task->outputs,
                                      task->settings->resume_timeout / 4, &task->traces->criu};
}

duration_ms snapshot_driver_patience(const struct snapshot_task *task, int64_t bytes)
{
    return task->settings->resume_timeout / 2 + bytes / SLOWEST_GPU_BYTES_PER_MS;
}

struct checkpoint snapshot_as_checkpoint(const struct snapshot_task *task,
                                         const struct snapshot_image *image)
{
    AUTO_FREE char *path =
        snapshot_store_path(task->settings->checkpoint_dir, task->grant->job, SNAPSHOT_WHOLE);
    struct checkpoint found = {.verdict = CHECKPOINT_VALID,
                               .proof = CHECKPOINT_PROOF_MANIFEST,
                               .step = CHECKPOINT_NO_STEP,
                               .bytes = snapshot_image_bytes(image),
                               .format = AGENT_SNAPSHOT_FORMAT};

    snprintf(found.digest, sizeof(found.digest), "sha256:%s", snapshot_image_digest(image).text);
    snprintf(found.path, sizeof(found.path), "%s", path);
    return found;
}
