/* One pass, step by step. A step that fails holds up no other. */
#include "archiver/pass.h"

#include "base/log.h"
#include "base/text.h"

#define AUDIT_EVERY_MS (24 * HOUR_MS)
#define AUDIT_WHILE_EDITED_MS HOUR_MS /* so that the alert ends soon after its cause */

void archiver_init(struct archiver *archiver, const struct archiver_options *options)
{
    static const struct kube_client_options client = {.program = "reclaimd-archive"};

    *archiver = (struct archiver){
        .options = options,
        .client = kube_client_new(NULL, options->config, &client),
        .writer = options->store ? archive_writer_new(options->store) : NULL,
        .owed = json_object(),
    };
}

void archiver_clear(struct archiver *archiver)
{
    kube_client_free(archiver->client);
    archive_writer_free(archiver->writer);
    archive_key_free(archiver->key);
    json_decref(archiver->owed);
    json_decref(archiver->quota);
}

/* A key that has been taken away seals nothing more. */
static bool load_key(struct archiver *archiver)
{
    CLEANUP(archive_key_free_at) struct archive_key *old = TAKE(archiver->key);
    struct error error;

    archiver->key = archive_key_load(archiver->options->key_path, &error);
    if (!archiver->key)
        return archiver_fail(archiver, STEP_KEY, &error);
    if (!old || !text_equal(archive_key_id(old), archive_key_id(archiver->key))) {
        AUTO_FREE char *public = archive_key_public_pem(archiver->key);

        log_info("sealing with a key", "key", archive_key_id(archiver->key), "publicKey", public);
    }
    return true;
}

bool archiver_pass(struct archiver *archiver)
{
    struct archiver_counts *counts = &archiver->counts;
    bool audit =
        !archiver->audited_at || time_monotonic() - archiver->audited_at >=
                                     (counts->edited ? AUDIT_WHILE_EDITED_MS : AUDIT_EVERY_MS);
    int64_t unmarked = counts->unmarked;
    bool recorded = !archiver->writer || (load_key(archiver) && archiver_record_quota(archiver));
    bool sealed = archiver_seal(archiver);
    bool pruned = archiver_prune(archiver, audit);

    if (counts->unmarked != unmarked)
        sealed = archiver_seal(archiver);
    if (audit && pruned)
        archiver->audited_at = time_monotonic();
    if (recorded && sealed)
        counts->ready = true;
    if (!recorded || !sealed || !pruned)
        return false;
    counts->last_success = time_now();
    return true;
}

bool archiver_run_once(const struct archiver_options *options)
{
    CLEANUP(archiver_clear) struct archiver archiver;

    archiver_init(&archiver, options);
    return archiver_pass(&archiver) && !archiver.counts.edited;
}
