#include "report/estate.h"

#include "base/compare.h"
#include "base/text.h"
#include "report/tally.h"

struct estate *estate_of(struct report *report, const char *cohort)
{
    struct estate *estate;

    HASH_FIND_STR(report->estates, cohort, estate);
    if (!estate) {
        estate = ARENA_NEW(&report->arena, struct estate, 1);
        estate->cohort = arena_strdup(&report->arena, cohort);
        HASH_ADD_KEYPTR(hh, report->estates, estate->cohort, strlen(cohort), estate);
    }
    return estate;
}

struct estate_owner *estate_owner(struct report *report, struct estate *estate, const char *name)
{
    struct estate_owner *owner;

    HASH_FIND_STR(estate->by_name, name, owner);
    if (!owner) {
        owner = ARENA_NEW(&report->arena, struct estate_owner, 1);
        owner->name = arena_strdup(&report->arena, name);
        owner->index = (uint32_t)estate->owners.count;
        HASH_ADD_KEYPTR(hh, estate->by_name, owner->name, strlen(name), owner);
        ARENA_ADD(&report->arena, &estate->owners, owner);
    }
    return owner;
}

struct estate_pool *estate_pool(struct report *report, struct estate *estate, const char *flavor,
                                const char *resource)
{
    LIST_EACH(pool, &estate->pools)
        if (text_equal(pool->flavor, flavor) && text_equal(pool->resource, resource))
            return pool;
    return ARENA_ADD(&report->arena, &estate->pools,
                     {.flavor = arena_strdup(&report->arena, flavor),
                      .resource = arena_strdup(&report->arena, resource)});
}

void estate_clear_all(struct report *report)
{
    for (struct estate *estate = report->estates; estate; estate = estate->hh.next) {
        LIST_EACH(era, &estate->eras)
            arena_clear(&era->arena);
        LIST_EACH(pool, &estate->pools)
            free(pool->steps.items);
        HASH_CLEAR(hh, estate->by_name);
    }
    HASH_CLEAR(hh, report->estates);
}

void estate_add_era(struct report *report, const char *cohort, struct estate_era era)
{
    struct estate *estate = estate_of(report, cohort);

    LIST_EACH(known, &estate->eras) {
        if (known->log.began_at != era.log.began_at || known->log.whole_from != era.log.whole_from)
            continue;

        /* A log only grows, and two machines' clocks may differ. */
        bool is_longer = era.log.changes.count > known->log.changes.count;
        era.seen_at = known->seen_at = GREATER(era.seen_at, known->seen_at);
        era.known_until = known->known_until = GREATER(era.known_until, known->known_until);
        arena_clear(is_longer ? &known->arena : &era.arena);
        *known = is_longer ? era : *known;
        return;
    }
    ARENA_ADD(&report->arena, &estate->eras, era);
}

void estate_add_span(struct report *report, const char *cohort, struct quota_span span)
{
    struct estate *estate = estate_of(report, cohort);

    LIST_EACH(known, &estate->spans.priced)
        if (known->from == span.from) {
            known->until = GREATER(known->until, span.until);
            return;
        }
    ARENA_ADD(&report->arena, &estate->spans.priced, span);
}

static int compare_eras(const void *left, const void *right)
{
    const struct estate_era *a = left, *b = right;

    ORDER_BY(a->log.whole_from, b->log.whole_from);
    ORDER_BY(a->log.began_at, b->log.began_at);
    return 0;
}

/* Once there is a log, a record without one adds nothing. */
static void order_eras(struct estate *estate)
{
    bool logged = false;
    size_t kept = 0;

    LIST_SORT(&estate->eras, compare_eras);
    LIST_EACH(era, &estate->eras) {
        logged |= era->log.began_at != TIME_UNSET;
        if (logged && !era->log.began_at)
            arena_clear(&era->arena);
        else
            estate->eras.items[kept++] = *era;
    }
    estate->eras.count = kept;
}

static void complain(struct report *report, const struct estate *estate, const char *what,
                     instant_ms time, const char *remedy)
{
    AUTO_FREE char *problem =
        mem_printf("The quota of cohort %s %s %s, so its charges and credits are not whole. %s",
                   estate->cohort, what, time_format(time).text, remedy);

    report_add_problem(report, problem);
}

static void complain_of_loss(struct report *report, const struct estate *estate, instant_ms until)
{
    complain(report, estate, "is no longer recorded before", until,
             "Give --archive, or a later --from.");
}

static instant_ms known_until(const struct estate_era *era)
{
    return quota_log_is_closed(&era->log) ? TIME_NEVER : era->known_until;
}

static bool has_tenant(const struct report *report, const struct estate *estate)
{
    LIST_EACH(owner, &estate->owners)
        if (tally_selects(report, estate->cohort, (*owner)->name, (*owner)->account))
            return true;
    LIST_EACH(era, &estate->eras)
        LIST_EACH(change, &era->log.changes)
            if (tally_selects(report, estate->cohort, change->owner, change->account))
                return true;
    return false;
}

/* A lost log may have been all that named the tenant, so only one that is seen elsewhere is not. */
static bool is_concerned(const struct report *report, const struct estate *estate)
{
    if (!report->options.tenant || has_tenant(report, estate))
        return true;
    for (const struct estate *other = report->estates; other; other = other->hh.next)
        if (has_tenant(report, other))
            return false;
    return true;
}

/* From when on a log tells of the span. A copy from before the span does not. */
static instant_ms logged_from(const struct estate *estate, const struct quota_span *span)
{
    instant_ms from = TIME_NEVER;

    LIST_EACH(era, &estate->eras)
        if (era->log.began_at &&
            (era->log.whole_from > span->from || quota_log_has_prices(&era->log, span->from)))
            from = LESSER(from, era->log.whole_from);
    return from;
}

/* True if the period has a time at which quota had a price, and whose log is gone. */
static bool review_spans(struct report *report, const struct estate *estate)
{
    instant_ms lost_until = TIME_UNSET;

    LIST_EACH(span, &estate->spans.priced) {
        instant_ms until = LESSER(logged_from(estate, span), span->until ?: TIME_NEVER);

        if (GREATER(span->from, report->series.from) < LESSER(until, report->series.to))
            lost_until = GREATER(lost_until, until);
    }
    if (!lost_until || !is_concerned(report, estate))
        return false;
    complain_of_loss(report, estate, LESSER(lost_until, report->options.now));
    return true;
}

/* Of an era that has prices. */
static void review_era(struct report *report, const struct estate *estate,
                       const struct estate_era *era, bool loss_is_told)
{
    const struct estate_era *before = era > estate->eras.items ? era - 1 : NULL,
                            *after = era < LIST_LAST(&estate->eras) ? era + 1 : NULL;
    const struct quota_log *log = &era->log;
    instant_ms until = LESSER(after ? after->log.whole_from : TIME_NEVER, report->series.to);
    bool is_continued = before && before->log.began_at;

    if (!loss_is_told && log->whole_from > report->series.from &&
        log->began_at < report->series.to) {
        if (!is_continued && log->whole_from > log->began_at)
            complain_of_loss(report, estate, log->whole_from);
        else if (!is_continued)
            report_add_note(report, "The quota of cohort %s is billed from %s, when its log began.",
                            estate->cohort, time_format(log->whole_from).text);
    }
    if (after && after->log.began_at != log->began_at &&
        era->seen_at > after->log.began_at + MINUTE_MS && after->log.began_at < report->series.to)
        complain(report, estate, "has a second log from", after->log.began_at,
                 "If two clusters have a cohort of that name, report on each by itself.");
    else if (until > GREATER(known_until(era), report->series.from))
        complain(report, estate, "is not recorded after", era->seen_at,
                 "Read the cluster too, or end the period by then.");
}

/* Whether it has a price for any owner that the report covers. */
static bool bills_any(const struct report *report, const struct estate *estate,
                      const struct estate_era *era)
{
    LIST_EACH(change, &era->log.changes)
        if (quota_log_is_priced(change) &&
            tally_selects(report, estate->cohort, change->owner, change->account))
            return true;
    return false;
}

instant_ms estate_review(struct report *report, struct estate *estate)
{
    bool priced = false;

    order_eras(estate);

    bool loss_is_told = review_spans(report, estate);
    LIST_EACH(era, &estate->eras) {
        LIST_EACH(change, &era->log.changes)
            LIST_EACH(amount, &change->quota)
                estate_pool(report, estate, amount->flavor, amount->resource);
        if (!bills_any(report, estate, era))
            continue;
        priced = true;
        review_era(report, estate, era, loss_is_told);
    }
    /* It goes unnamed, since the report is for another tenant. */
    if (priced && estate->lacks_use && report->options.tenant)
        report_add_problem(report,
                           "Some receipts of the cohort are unreadable or out of date, so "
                           "what was lent is not known. A report on all tenants names them.");
    return priced ? known_until(LIST_LAST(&estate->eras)) : TIME_NEVER;
}

instant_ms estate_priced_from(const struct report *report)
{
    instant_ms first = TIME_NEVER;

    for (const struct estate *estate = report->estates; estate; estate = estate->hh.next) {
        LIST_EACH(era, &estate->eras)
            if (bills_any(report, estate, era))
                first = LESSER(first, era->log.whole_from);
        LIST_EACH(span, &estate->spans.priced)
            if (span->from < first && logged_from(estate, span) > span->from &&
                is_concerned(report, estate))
                first = span->from;
    }
    return first;
}

size_t estate_open_runs(const struct report *report)
{
    size_t count = 0;

    for (const struct estate *estate = report->estates; estate; estate = estate->hh.next) {
        bool priced = false;

        LIST_EACH(era, &estate->eras)
            priced = priced || bills_any(report, estate, era);
        count += priced ? estate->open_runs : 0;
    }
    return count;
}
