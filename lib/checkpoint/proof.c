#include "checkpoint/proof.h"

#include "base/text.h"
#include "checkpoint/format.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Other ranks may finish just after the marker. */
#define MARKER_SLACK_NS INT64_C(1000000000)

/* All zeroes if it is not there. */
static struct stat status_of(const struct checkpoint_candidate *candidate, const char *name)
{
    AUTO_FREE char *path = mem_printf("%s/%s", candidate->folder, name);
    struct stat status;

    return stat(path, &status) == 0 ? status : (struct stat){0};
}

/* A save in place finds the marker of the one before. */
static void take_marker(struct checkpoint_verification *verification, const char *name)
{
    struct stat marker = status_of(verification->candidate, name);

    if (marker.st_mode && !verification->result->proof &&
        checkpoint_nanoseconds(marker.st_mtim) + MARKER_SLACK_NS >=
            checkpoint_candidate_span(verification->candidate).last_ns)
        verification->result->proof = CHECKPOINT_PROOF_MARKER;
}

/* NeMo's flag for "NAME" or "NAME.ckpt". */
static bool check_flag(struct checkpoint_verification *verification)
{
    const char *path = verification->candidate->path;
    size_t stem = strlen(path) - (text_ends_with(path, ".ckpt") ? strlen(".ckpt") : 0);
    AUTO_FREE char *flag = mem_printf("%.*s-unfinished", (int)stem, path);

    return access(flag, F_OK) < 0 ||
           error_set(&verification->result->reason, "%.400s: unfinished: %s says so", path,
                     basename(flag));
}

/* Megatron's tracker, which verl and others write too, has the last step that all ranks finished.
 */
static bool check_tracker(struct checkpoint_verification *verification)
{
    const struct checkpoint_candidate *candidate = verification->candidate;
    const struct checkpoint_name *name = &candidate->position.name;
    AUTO_FREE char *latest = candidate->owns_folder && name->certainty == CHECKPOINT_SURE
                                 ? checkpoint_read_pointer(candidate, CHECKPOINT_TRACKER, NULL)
                                 : NULL;

    if (!latest)
        return true;

    int64_t step = checkpoint_name_read(latest).step;
    if (name->step == step)
        take_marker(verification, "../" CHECKPOINT_TRACKER);
    return name->step <= step ||
           checkpoint_verification_fail(verification, "",
                                        "unfinished: " CHECKPOINT_TRACKER " says %.20s", latest);
}

/* Lightning and Accelerate have DeepSpeed save within the step's folder, where it writes `latest`
 * last. Only Lightning has nothing to add after that. */
static bool check_inner_deepspeed(struct checkpoint_verification *verification)
{
    const struct checkpoint_candidate *candidate = verification->candidate;
    bool has_states = false;

    LIST_EACH(file, &candidate->files)
        has_states |= strchr(file->name, '/') && checkpoint_deepspeed.claims(file->name);
    if (!has_states)
        return true;
    if (text_ends_with(candidate->path, ".ckpt"))
        take_marker(verification, CHECKPOINT_POINTER);
    return status_of(candidate, CHECKPOINT_POINTER).st_size ||
           checkpoint_verification_fail(
               verification, "", "unfinished: DeepSpeed has yet to write " CHECKPOINT_POINTER);
}

/* A rename changes a folder's ctime and not its mtime, and changes the mtime of its parent. */
static bool was_renamed(const struct checkpoint_candidate *candidate)
{
    struct stat folder = status_of(candidate, ".");
    int64_t changed = checkpoint_nanoseconds(folder.st_ctim);

    return changed > checkpoint_nanoseconds(folder.st_mtim) &&
           changed >= checkpoint_candidate_span(candidate).last_ns &&
           changed <= checkpoint_nanoseconds(status_of(candidate, "..").st_mtim);
}

/* Of several files, only an earlier save can tell whether more are to come. */
static bool has_full_shape(const struct checkpoint_candidate *candidate)
{
    size_t parts = 0;

    LIST_EACH(file, &candidate->files)
        parts += file->is_part;
    return (candidate->state & CHECKPOINT_FULL) == CHECKPOINT_FULL && !candidate->awaits_file &&
           (candidate->has_precedent || (parts == 1 && !(candidate->state & CHECKPOINT_SHARE)));
}

bool checkpoint_prove(struct checkpoint_verification *verification)
{
    const struct checkpoint_candidate *candidate = verification->candidate;
    enum checkpoint_proof *proof = &verification->result->proof;
    const char *marker = verification->marker
                             ?: candidate->format ? candidate->format->marker
                                                  : NULL;

    if (*proof == CHECKPOINT_PROOF_MANIFEST)
        return true;
    if (!check_flag(verification) || !check_tracker(verification) ||
        !check_inner_deepspeed(verification))
        return false;
    if (candidate->lacks)
        return error_set(&verification->result->reason,
                         "%.400s: unfinished: it has no %s, and the saves before it do",
                         candidate->path, candidate->lacks);
    if (marker)
        take_marker(verification, marker);
    if (candidate->awaits_part)
        *proof = CHECKPOINT_PROOF_NONE;
    if (!*proof && candidate->owns_folder && was_renamed(candidate))
        *proof = CHECKPOINT_PROOF_RENAMED;
    if (!*proof && has_full_shape(candidate))
        *proof = CHECKPOINT_PROOF_SHAPE;
    return true;
}
