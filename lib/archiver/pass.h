/* What the steps of a pass share. Each blocks, and logs its own failures. */
#pragma once

#include "archive/mark.h"
#include "archive/writer.h"
#include "archiver/archiver.h"
#include "base/arena.h"
#include "kube/list.h"

enum archiver_step { STEP_KEY, STEP_LIST, STEP_QUOTA, STEP_STORE, STEP_MARK, STEP_PRUNE, STEPS };

extern const char *const archiver_step_names[STEPS];

/* The thread that serves metrics reads these. */
struct archiver_counts {
    _Atomic int64_t sealed, segments, pruned, discarded, unmarked, pending, edited, failures[STEPS];
    _Atomic instant_ms last_success;
    _Atomic bool ready;
};

struct archiver {
    const struct archiver_options *options;
    struct kube_client *client;
    struct archive_writer *writer; /* NULL when it discards */
    struct archive_key *key;
    json_t *owed;  /* by uid: the marks of receipts that are stored and lack them */
    json_t *quota; /* the cohorts, as last stored */
    instant_ms quota_at;
    duration_ms audited_at; /* monotonic; 0 before the first */
    struct archiver_counts counts;
};

/* One version of a finished receipt. */
struct archiver_receipt {
    const struct kube_kind *kind;
    const char *ns, *name, *uid, *version, *workload_uid;
    struct digest_text content;
    struct archive_name segment;  /* empty if it has none */
    const char *seal, *stored_as; /* for a mark that is to be written */
    instant_ms marked_at;
    bool edited; /* since it was marked */
};
typedef LIST(struct archiver_receipt) archiver_receipts;

extern const struct kube_kind archiver_start_kind, archiver_recall_kind;

void archiver_init(struct archiver *archiver, const struct archiver_options *options);
void archiver_clear(struct archiver *archiver);
bool archiver_pass(struct archiver *archiver);

/* The steps. Each returns false if it left anything undone. */
bool archiver_record_quota(struct archiver *archiver);
bool archiver_seal(struct archiver *archiver);
/* Prunes what is due, and takes the mark off any that the store does not bear out. An audit checks
 * the marks that are not due as well. What was edited since its mark is counted and left alone. */
bool archiver_prune(struct archiver *archiver, bool audit);

/* Counts and logs a failure, and returns false. */
bool archiver_fail(struct archiver *archiver, enum archiver_step step, const struct error *error);

/* Stores what the writer holds. */
bool archiver_flush(struct archiver *archiver, struct archive_name *name);

/* Lists one kind in each namespace that it serves, with those that were moved from there. */
bool archiver_list(struct archiver *archiver, struct kube_listing listing);

struct archiver_receipt archiver_receipt_of(const struct kube_kind *kind, const json_t *object,
                                            struct arena *arena);

enum archiver_written {
    WRITTEN,
    OVERTAKEN,  /* it has changed or gone since it was listed */
    REFUSED,    /* other receipts may fare better */
    UNANSWERED, /* they will not */
};

/* Patches in the receipt's mark, or takes it off if `marked_at` is unset. */
enum archiver_written archiver_mark(struct archiver *archiver,
                                    const struct archiver_receipt *receipt);
enum archiver_written archiver_delete(struct archiver *archiver,
                                      const struct archiver_receipt *receipt);
