#include "receipt/quota_log.h"

#include "base/compare.h"
#include "base/json.h"
#include "receipt/json.h"
#include "receipt/schema_table.h"

/* clang-format off */
#define RECORD struct quota_log_amount
static const struct receipt_schema amount_schema = SCHEMA(
    PLAIN(TEXT, "flavor", flavor),
    PLAIN(TEXT, "resource", resource),
    PLAIN(QUANTITY, "quantity", quantity),
    PLAIN(TEXT, "lendingLimit", lending_limit),
    PLAIN(TEXT, "perHour", per_hour),
    PLAIN(TEXT, "lentCreditPerHour", lent_credit));
#undef RECORD

#define RECORD struct quota_log_change
static const struct receipt_schema change_schema = SCHEMA(
    PLAIN(TIME, "time", time),
    PLAIN(TEXT, "owner", owner),
    ENUM(receipt_modes, "mode", mode),
    PLAIN(TEXT, "parent", parent),
    PLAIN(TEXT, "account", account),
    PLAIN(TEXT, "currency", currency),
    ITEMS(amount_schema, "quota", quota));
#undef RECORD

#define RECORD struct quota_log
const struct receipt_schema quota_log_schema = SCHEMA(
    PLAIN(TEXT, "cohort", cohort),
    PLAIN(TIME, "beganAt", began_at),
    PLAIN(TIME, "wholeFrom", whole_from),
    ITEMS(change_schema, "changes", changes));
#undef RECORD
/* clang-format on */

/* A new reference: by owner, the place of its last change up to that time. */
static json_t *find_latest(const struct quota_log *log, instant_ms time)
{
    json_t *places = json_object();

    LIST_EACH(change, &log->changes)
        if (change->time <= time)
            json_object_set_new(places, change->owner ?: "",
                                json_integer(change - log->changes.items));
    return places;
}

/* At a place that find_latest() gave; all zeroes for none. */
static struct quota_log_change change_at(const struct quota_log *log, const json_t *place)
{
    return place && log->changes.items ? log->changes.items[json_integer_value(place)]
                                       : (struct quota_log_change){0};
}

static void add_changes(struct quota_log *log, const quota_log_changes *owners, instant_ms now,
                        struct arena *arena)
{
    json_auto_t *latest = find_latest(log, TIME_NEVER);
    const char *name;
    json_t *place;

    LIST_EACH(each, owners) {
        struct quota_log_change owner = *each,
                                last = change_at(log, json_object_get(latest, owner.owner));

        owner.time = last.time = now;
        if (!receipt_equal(&change_schema, &owner, &last))
            ARENA_ADD(arena, &log->changes, owner);
        json_object_del(latest, owner.owner);
    }
    json_object_foreach(latest, name, place)
        if (change_at(log, place).mode)
            ARENA_ADD(arena, &log->changes, {.time = now, .owner = arena_strdup(arena, name)});
}

static void drop_older_half(struct quota_log *log)
{
    size_t first = 0, kept = 0;

    while (first < log->changes.count && log->changes.items[first].time <= log->whole_from)
        first++;
    if (first == log->changes.count)
        return;
    log->whole_from = log->changes.items[first + (log->changes.count - first - 1) / 2].time;

    json_auto_t *latest = find_latest(log, log->whole_from);
    LIST_EACH(change, &log->changes)
        if (change->time > log->whole_from ||
            (change->mode && json_integer_value(json_object_get(latest, change->owner ?: "")) ==
                                 change - log->changes.items))
            log->changes.items[kept++] = *change;
    log->changes.count = kept;
}

static char *spell(const struct quota_log *log)
{
    json_auto_t *json = receipt_to_json(&quota_log_schema, log, false);

    return mem_check(json_dumps(json, JSON_COMPACT));
}

bool quota_log_parse(const char *text, struct quota_log *log, struct arena *arena)
{
    json_auto_t *stored = json_loads(text ?: "", 0, NULL);

    return receipt_read(&quota_log_schema, log, stored, arena, NULL) && log->whole_from;
}

char *quota_log_advance(const char *text, const char *cohort, const quota_log_changes *owners,
                        instant_ms now, size_t most_bytes)
{
    CLEANUP(arena_clear) struct arena arena = {0};
    struct quota_log log;

    now = time_whole_second(now);
    if (!quota_log_parse(text, &log, &arena))
        log = (struct quota_log){cohort, now, now, {0}};
    /* Another leader's clock may have been ahead. */
    add_changes(&log, owners, log.changes.count ? GREATER(now, LIST_LAST(&log.changes)->time) : now,
                &arena);

    AUTO_FREE char *whole = spell(&log);
    if (strlen(whole) <= most_bytes)
        return TAKE(whole);
    drop_older_half(&log);
    return spell(&log);
}

bool quota_log_is_closed(const struct quota_log *log)
{
    json_auto_t *latest = find_latest(log, TIME_NEVER);
    const char *name;
    json_t *place;

    json_object_foreach(latest, name, place) {
        struct quota_log_change last = change_at(log, place);

        if (last.mode == MODE_ENFORCE || quota_log_is_priced(&last))
            return false;
    }
    return true;
}

bool quota_log_is_priced(const struct quota_log_change *change)
{
    LIST_EACH(amount, &change->quota)
        if (amount->per_hour || amount->lent_credit)
            return true;
    return false;
}

bool quota_log_has_prices(const struct quota_log *log, instant_ms since)
{
    LIST_EACH(change, &log->changes)
        if (change->time >= since && quota_log_is_priced(change))
            return true;
    return false;
}

instant_ms quota_log_priced_since(const struct quota_log *log)
{
    json_auto_t *priced = json_object(); /* a set of owners */
    instant_ms since = TIME_UNSET;

    LIST_EACH(change, &log->changes) {
        if (quota_log_is_priced(change))
            json_object_set_new(priced, change->owner ?: "", json_true());
        else
            json_object_del(priced, change->owner ?: "");
        since = json_object_size(priced) ? since ?: change->time : TIME_UNSET;
    }
    return since;
}
