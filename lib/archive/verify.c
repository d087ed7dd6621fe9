#include "archive/verify.h"

#include "archive/mark.h"
#include "archive/walk.h"
#include "base/text.h"

static void on_problem(void *context, const char *problem)
{
    struct archive_audit *audit = context;

    audit->problems++;
    audit->on_problem(audit->context, problem);
}

static void tell(void (*handler)(void *, const char *), void *context, struct archive_place place,
                 const json_t *record, const char *what)
{
    const char *ns = jsonx_string(record, "metadata.namespace");
    const char *name = jsonx_string(record, "metadata.name");

    archive_complain(&(struct archive_walk){.on_problem = handler, .context = context}, place,
                     "%s%s%s%s%s %s", jsonx_string(record, "kind"), name ? " " : "", ns ?: "",
                     ns ? "/" : "", name ?: "", what);
}

static bool may_lack_seal(const struct archive_audit *audit, const json_t *record)
{
    if (audit->reading == ARCHIVE_IN_CLUSTER && !archive_is_marked(record))
        return true; /* the archiver has not come to it yet */
    return audit->allow_unsealed && audit->reading != ARCHIVE_IN_SEGMENT;
}

static bool holds(struct archive_audit *audit, struct archive_place place, const json_t *record)
{
    struct error why;
    enum archive_verdict verdict = archive_check_seal(record, audit->ring, &why);

    if (verdict == ARCHIVE_SEAL_HOLDS)
        return true;
    audit->unsealed += verdict == ARCHIVE_SEAL_ABSENT;
    if (verdict == ARCHIVE_SEAL_ABSENT && may_lack_seal(audit, record))
        return false;
    if (verdict == ARCHIVE_SEAL_BROKEN && archive_change_of(record) == ARCHIVE_RESTORED)
        error_set(&why, "does not match its seal: its mark says that it is a copy, as from a "
                        "backup; check the archive's version");
    /* A forgotten key would otherwise bury the real faults under a line for each receipt. */
    if (verdict == ARCHIVE_SEAL_UNKNOWN_KEY && !archive_seen_add(&audit->unknown_keys, why.text))
        audit->problems++;
    else
        tell(on_problem, audit, place, record, why.text);
    return false;
}

static void on_record(void *context, struct archive_place place, json_t *record)
{
    struct archive_audit *audit = context;

    if (!holds(audit, place, record) || archive_kind_of(record) == ARCHIVE_SEGMENT_HEADER)
        return;

    AUTO_FREE char *identity = archive_identity_of(record);
    bool differs = archive_seen_add(&audit->versions, archive_content_digest(record).text);
    if (archive_seen_add(&audit->identities, identity))
        ++*(archive_is_receipt(record) ? &audit->receipts : &audit->other_records);
    else if (differs)
        tell(audit->on_note, audit->context, place, record,
             "was also sealed with other content; the later version counts");
}

static bool on_segment(const struct archive_walk *walk, const char *path,
                       const struct archive_name *name, const json_t *header, bool intact)
{
    struct archive_audit *audit = walk->context;

    audit->reading = ARCHIVE_IN_SEGMENT;
    audit->segments++;
    if (header && holds(audit, (struct archive_place){path, 1}, header) && intact) {
        audit->found_expected |= text_equal(audit->expected, name->text);
        if (archive_name_compare(name, &audit->newest) > 0)
            audit->newest = *name;
    }
    return true;
}

bool archive_verify(struct archive_audit *audit, const char *location, struct error *error)
{
    audit->reading = ARCHIVE_IN_FILE;
    return archive_walk(
        &(struct archive_walk){on_record, on_problem, on_segment, audit, .first = audit->first},
        location, error);
}

void archive_verify_listed(struct archive_audit *audit, json_t *record)
{
    struct archive_place place = {"the cluster", 0};

    audit->reading = ARCHIVE_IN_CLUSTER;
    if (archive_kind_of(record) == ARCHIVE_NO_RECORD)
        archive_complain(&(struct archive_walk){.on_problem = on_problem, .context = audit}, place,
                         "%s cannot be read", jsonx_string(record, "metadata.name") ?: "a receipt");
    else
        on_record(audit, place, record);
}

void archive_verify_finish(struct archive_audit *audit)
{
    if (audit->expected && !audit->found_expected)
        archive_complain(&(struct archive_walk){.on_problem = on_problem, .context = audit},
                         (struct archive_place){audit->expected, 0},
                         "this segment was expected, and is missing or does not verify");
    if (!audit->problems && !audit->receipts && !audit->other_records)
        on_problem(audit, "there is nothing sealed to verify");
}

void archive_audit_clear(struct archive_audit *audit)
{
    archive_seen_clear(&audit->identities);
    archive_seen_clear(&audit->versions);
    archive_seen_clear(&audit->unknown_keys);
}
