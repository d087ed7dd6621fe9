/* Streams the records of any number of sources, each once: see archive_identity_of().
 *
 *     struct archive_reader *reader = archive_reader_new(&handlers);
 *     archive_reader_offer(reader, receipt);          for each receipt of the cluster, first
 *     archive_reader_read(reader, location, error);   for each archive or file
 *     archive_reader_finish(reader);
 *
 * The first finished version wins, and a store is read from new to old. A receipt that is open, or
 * has changed since it was marked, is held back until the finish, and dropped if another turns up.
 * Read the cluster first: what is pruned meanwhile is then in the archive.
 *
 * Memory is one segment, what is held back, and about 32 bytes a receipt. Each segment is checked
 * against its name, and the chain for gaps. Seals are left to archive/verify.h. */
#pragma once

#include "archive/walk.h"

struct archive_handlers {
    /* Records are lent, and come in no order of time. Any handler may be NULL. */
    void (*on_receipt)(void *context, json_t *receipt); /* either kind */
    void (*on_quota)(void *context, json_t *record);    /* see archive/quota.h */
    /* Damage that the reading goes on after, as "PLACE: what is wrong", fit to print. */
    void (*on_problem)(void *context, const char *problem);
    void *context;
    /* If set, segments may be skipped that hold only receipts which were finished before then, and
     * quota that was no longer in force. */
    instant_ms since;
};

struct archive_reader;

struct archive_reader *archive_reader_new(const struct archive_handlers *handlers);
void archive_reader_free(struct archive_reader *reader);
DEFINE_CLEANUP(struct archive_reader *, archive_reader_free)

void archive_reader_offer(struct archive_reader *reader, json_t *record);

/* For a handler: where its record was read. One that was offered has no source. */
struct archive_place archive_reader_place(const struct archive_reader *reader);

/* `location` is a store (archive/store.h), a file of JSON Lines or of what `kubectl get -o json`
 * prints, or "-" for standard input. Fails if it cannot be read to its end, and what was handed
 * over is then incomplete. */
bool archive_reader_read(struct archive_reader *reader, const char *location, struct error *error);

/* Whether the location last read held no record at all, as when a download has failed. */
bool archive_reader_was_empty(const struct archive_reader *reader);

void archive_reader_finish(struct archive_reader *reader);
