/* Holds marks against the store, and deletes the receipts that have been kept long enough. */
#include "archive/walk.h"
#include "archiver/pass.h"
#include "base/compare.h"
#include "base/log.h"
#include "receipt/receipt.h"

#include <inttypes.h>

/* One segment that cannot be read must not hold up the rest, nor a store that is down take a
 * timeout for each. */
#define MOST_UNREADABLE 3

struct pruning {
    struct archiver *archiver;
    const struct kube_kind *kind; /* being listed */
    instant_ms due;               /* what was marked by then may go */
    struct arena arena;
    archiver_receipts marked;
    json_t *running; /* a set: the workloads whose StartReceipt is open */
    json_t *proven;  /* a set: the content digests in the segment at hand */
    int64_t edited;
    bool failed, stopped;
};

static void pruning_clear(struct pruning *pruning)
{
    arena_clear(&pruning->arena);
    free(pruning->marked.items);
    json_decref(pruning->running);
    json_decref(pruning->proven);
}

static void on_marked(void *context, json_t *object)
{
    struct pruning *pruning = context;
    struct archiver_receipt receipt = archiver_receipt_of(pruning->kind, object, &pruning->arena);

    if (receipt.edited && pruning->archiver->writer) {
        log_error("this receipt was edited after it was archived; delete it to let the archived "
                  "version stand, or remove its label " ARCHIVE_MARKED_LABEL " to seal the edit",
                  "kind", receipt.kind->name, "namespace", receipt.ns, "name", receipt.name, "uid",
                  receipt.uid);
        pruning->edited++;
    } else {
        LIST_ADD(&pruning->marked, receipt);
    }
}

static void list_marked(struct pruning *pruning, bool audit)
{
    const struct kube_kind *kinds[] = {&archiver_start_kind, &archiver_recall_kind};
    const char *selector = "!" RECEIPT_OPEN_LABEL "," ARCHIVE_MARKED_LABEL;

    if (!audit)
        selector =
            arena_printf(&pruning->arena, "%s<%" PRId64, selector, pruning->due / SECOND_MS + 1);
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        pruning->kind = kinds[i];
        pruning->failed |= !archiver_list(
            pruning->archiver, (struct kube_listing){kinds[i], NULL, selector, on_marked, pruning});
    }

    /* Only a whole audit has seen them all. */
    _Atomic int64_t *edited = &pruning->archiver->counts.edited;
    *edited =
        audit && !pruning->failed ? pruning->edited : GREATER((int64_t)*edited, pruning->edited);
}

static void on_open(void *context, json_t *object)
{
    json_object_set_new(context, jsonx_string(object, "spec.workload.uid") ?: "", json_true());
}

static bool is_due(const struct pruning *pruning, const struct archiver_receipt *receipt)
{
    return receipt->marked_at && receipt->marked_at <= pruning->due;
}

/* A recall stays for as long as its job does: `explain` tells it, and its name keeps reclaimd from
 * giving another recall the same number. */
static void find_running(struct pruning *pruning)
{
    LIST_EACH(receipt, &pruning->marked)
        if (receipt->kind == &archiver_recall_kind && is_due(pruning, receipt)) {
            pruning->stopped =
                !archiver_list(pruning->archiver,
                               (struct kube_listing){&archiver_start_kind, NULL, RECEIPT_OPEN_LABEL,
                                                     on_open, pruning->running});
            return;
        }
}

static void on_stored(void *context, struct archive_place place UNUSED, json_t *record)
{
    json_object_set_new(context, archive_content_digest(record).text, json_true());
}

/* False if the store cannot tell. A segment that is missing or damaged proves nothing. */
static bool read_segment(struct pruning *pruning, const struct archive_name *name)
{
    AUTO_FREE char *data = NULL;
    struct error error;
    size_t size;

    json_object_clear(pruning->proven);
    if (!*name->text)
        return true;

    enum archive_got got =
        archive_store_get(pruning->archiver->options->store, name, &data, &size, &error);
    if (got == ARCHIVE_GET_FAILED)
        return archiver_fail(pruning->archiver, STEP_PRUNE, &error);
    if (got == ARCHIVE_NOT_THERE)
        return true;

    struct archive_name actual = archive_name_of(archive_name_sequence(name), data, size);
    if (!archive_name_compare(name, &actual))
        archive_walk_segment(&(struct archive_walk){on_stored, .context = pruning->proven},
                             name->text, name, data, size);
    return true;
}

static void tally(struct pruning *pruning, enum archiver_written written, _Atomic int64_t *count)
{
    *count += written == WRITTEN;
    pruning->failed |= written > OVERTAKEN;
    pruning->stopped |= written == UNANSWERED;
}

static void settle(struct pruning *pruning, struct archiver_receipt *receipt)
{
    struct archiver *archiver = pruning->archiver;
    struct archiver_counts *counts = &archiver->counts;
    bool discards = !archiver->writer;

    if (!receipt->marked_at ||
        (!discards && !json_object_get(pruning->proven, receipt->content.text))) {
        log_warn("the store lacks this receipt, so it will be archived again", "kind",
                 receipt->kind->name, "namespace", receipt->ns, "name", receipt->name, "segment",
                 *receipt->segment.text ? receipt->segment.text : NULL);
        receipt->marked_at = TIME_UNSET;
        tally(pruning, archiver_mark(archiver, receipt), &counts->unmarked);
    } else if (is_due(pruning, receipt) &&
               (receipt->kind != &archiver_recall_kind ||
                !json_object_get(pruning->running, receipt->workload_uid))) {
        tally(pruning, archiver_delete(archiver, receipt),
              discards ? &counts->discarded : &counts->pruned);
    }
}

static int by_segment(const void *a, const void *b)
{
    return archive_name_compare(&((const struct archiver_receipt *)a)->segment,
                                &((const struct archiver_receipt *)b)->segment);
}

bool archiver_prune(struct archiver *archiver, bool audit)
{
    CLEANUP(pruning_clear)
    struct pruning pruning = {archiver, .due = time_now() - archiver->options->keep,
                              .running = json_object(), .proven = json_object()};
    size_t unreadable = 0;
    bool readable = true;

    if (!audit && pruning.due <= 0)
        return true;
    list_marked(&pruning, audit);
    find_running(&pruning);
    LIST_SORT(&pruning.marked, by_segment);
    LIST_EACH(receipt, &pruning.marked) {
        if (pruning.stopped || unreadable == MOST_UNREADABLE)
            return false;
        if (archiver->writer &&
            (receipt == pruning.marked.items || by_segment(receipt - 1, receipt))) {
            readable = read_segment(&pruning, &receipt->segment);
            unreadable = readable ? 0 : unreadable + 1;
            pruning.failed |= !readable;
        }
        if (readable)
            settle(&pruning, receipt);
    }
    return !pruning.failed;
}
