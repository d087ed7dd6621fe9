/* Reads and writes receipts in the API server. */
#include "archiver/pass.h"
#include "receipt/home.h"

#include <inttypes.h>

const struct kube_kind archiver_start_kind = {ARCHIVE_API_VERSION, "StartReceipt", "startreceipts",
                                              true};
const struct kube_kind archiver_recall_kind = {ARCHIVE_API_VERSION, "ReclaimReceipt",
                                               "reclaimreceipts", true};

static bool list_in(struct archiver *archiver, struct kube_listing listing, const char *ns,
                    const char *also)
{
    AUTO_FREE char *selector = mem_printf("%s%s", listing.label_selector, also);
    struct error error;

    listing.ns = ns;
    listing.label_selector = selector;
    return kube_list_blocking(archiver->client, &listing, &error) == KUBE_OK ||
           archiver_fail(archiver, STEP_LIST, &error);
}

bool archiver_list(struct archiver *archiver, struct kube_listing listing)
{
    const struct archiver_options *options = archiver->options;
    bool whole = true;

    if (!options->only.count)
        return list_in(archiver, listing, NULL, "");
    LIST_EACH(ns, &options->only) {
        AUTO_FREE char *moved_from = mem_printf("," RECEIPT_NAMESPACE_LABEL "=%s", *ns);

        whole &= list_in(archiver, listing, *ns, ",!" RECEIPT_NAMESPACE_LABEL);
        whole &= list_in(archiver, listing, options->ns, moved_from);
    }
    return whole;
}

struct archiver_receipt archiver_receipt_of(const struct kube_kind *kind, const json_t *object,
                                            struct arena *arena)
{
    struct archiver_receipt receipt = {
        .kind = kind,
        .ns = arena_strdup(arena, jsonx_string(object, "metadata.namespace")),
        .name = arena_strdup(arena, jsonx_string(object, "metadata.name")),
        .uid = arena_strdup(arena, jsonx_string(object, "metadata.uid")),
        .version = arena_strdup(arena, jsonx_string(object, "metadata.resourceVersion")),
        .workload_uid = arena_strdup(arena, jsonx_string(object, "spec.workload.uid") ?: ""),
        .content = archive_content_digest(object),
        .edited = archive_change_of(object) == ARCHIVE_EDITED,
        .marked_at = archive_marked_at(object),
    };

    archive_name_parse(jsonx_annotation(object, ARCHIVE_SEGMENT_ANNOTATION), &receipt.segment);
    return receipt;
}

static enum archiver_written send_write(struct archiver *archiver, enum archiver_step step,
                                        const struct archiver_receipt *receipt,
                                        struct kube_request request)
{
    struct kube_result result;

    request.kind = receipt->kind;
    request.ns = receipt->ns;
    request.name = receipt->name;
    kube_send_blocking(archiver->client, &request, &result);
    json_decref(result.body);
    if (result.outcome == KUBE_OK)
        return WRITTEN;
    if (result.outcome == KUBE_CONFLICT || result.outcome == KUBE_NOT_FOUND)
        return OVERTAKEN;
    error_wrap(&result.error, "%s %s/%s", receipt->kind->name, receipt->ns, receipt->name);
    archiver_fail(archiver, step, &result.error);
    /* A 500 is what a broken webhook of one namespace gives. */
    return result.outcome == KUBE_INVALID || result.outcome == KUBE_FORBIDDEN ||
                   result.status == 500
               ? REFUSED
               : UNANSWERED;
}

enum archiver_written archiver_mark(struct archiver *archiver,
                                    const struct archiver_receipt *receipt)
{
    bool marks = receipt->marked_at, sealed = marks && receipt->seal;
    json_auto_t *patch =
        json_pack("{s:{s:s, s:{s:o?}, s:{s:s?, s:s?, s:s?}}}", "metadata", "resourceVersion",
                  receipt->version, "labels", ARCHIVE_MARKED_LABEL,
                  marks ? json_sprintf("%" PRId64, receipt->marked_at / SECOND_MS) : NULL,
                  "annotations", ARCHIVE_SEAL_ANNOTATION, sealed ? receipt->seal : NULL,
                  ARCHIVE_SEGMENT_ANNOTATION, sealed ? receipt->segment.text : NULL,
                  ARCHIVE_STORED_ANNOTATION, sealed ? receipt->stored_as : NULL);

    return send_write(archiver, STEP_MARK, receipt,
                      (struct kube_request){.verb = KUBE_MERGE_PATCH, .body = patch});
}

enum archiver_written archiver_delete(struct archiver *archiver,
                                      const struct archiver_receipt *receipt)
{
    return send_write(archiver, STEP_PRUNE, receipt,
                      (struct kube_request){.verb = KUBE_DELETE,
                                            .uid = receipt->uid,
                                            .resource_version = receipt->version});
}
