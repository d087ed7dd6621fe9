/* The figures of one class, or of all, as the summary has them. */
#include "base/compare.h"
#include "base/json.h"
#include "receipt/names.h"
#include "report/tally.h"

#include <ctype.h>

void tally_clear(struct tally *tally)
{
    free(tally->promises.waits.items);
    free(tally->recalls.notices.items);
    free(tally->recalls.absences.items);
    for (size_t i = 0; i < COUNT_OF(tally->funnel.steps); i++)
        free(tally->funnel.steps[i].items);
    for (size_t i = 0; i < COUNT_OF(tally->funnel.stopped); i++)
        json_decref(tally->funnel.stopped[i]);
}

static int compare_floats(const void *a, const void *b)
{
    ORDER_BY(*(const float *)a, *(const float *)b);
    return 0;
}

/* By nearest rank, so each is a time that was measured. */
static double percentile_seconds(const tally_durations *sorted, size_t percent)
{
    size_t rank = GREATER((sorted->count * percent + 99) / 100, (size_t)1);

    return (double)sorted->items[rank - 1] / SECOND_MS;
}

/* NULL if there are none. */
static json_t *spread(tally_durations *durations)
{
    if (!durations->count)
        return NULL;
    LIST_SORT(durations, compare_floats);
    return json_pack("{s:f,s:f,s:f,s:f}", "min", percentile_seconds(durations, 0), "median",
                     percentile_seconds(durations, 50), "p95", percentile_seconds(durations, 95),
                     "max", percentile_seconds(durations, 100));
}

/* NULL if there is no whole. */
static json_t *percent(double part, double whole)
{
    return whole > 0 ? json_real(part == whole ? 100 : 100 * part / whole) : NULL;
}

/* Counts by an enum's value, under its names in lower camel case. `unset` names the value 0. */
static json_t *by_name(const int64_t *counts, const struct receipt_names *names, const char *unset)
{
    json_t *object = json_object();

    for (unsigned i = 1; i <= names->count; i++) {
        unsigned value = i % names->count;
        AUTO_FREE char *key = mem_strdup(receipt_name(names, value) ?: unset);

        *key = (char)tolower((unsigned char)*key);
        json_object_set_new(object, key, json_integer(counts[value]));
    }
    return object;
}

static json_t *describe_promises(struct tally_promises *promises)
{
    double kept = (double)promises->verdicts[VERDICT_KEPT],
           missed = (double)promises->verdicts[VERDICT_MISSED];
    json_t *object = by_name(promises->verdicts, &receipt_verdicts, "unknown");

    json_object_update_new(
        object, json_pack("{s:o*,s:o,s:o*}", "keptPercent", percent(kept, kept + missed),
                          "missedBy", by_name(promises->missed_by, &receipt_owners, "unknown"),
                          "waitSeconds", spread(&promises->waits)));
    return object;
}

static json_t *describe_use(const struct tally_use *use)
{
    double used = use->held[0] + use->held[OWNERSHIP_OWNED] + use->held[OWNERSHIP_BORROWED];

    return json_pack("{s:f,s:f,s:f,s:f,s:f,s:f,s:o*,s:f}", "used", used / HOUR_MS, "owned",
                     use->held[OWNERSHIP_OWNED] / HOUR_MS, "borrowed",
                     use->held[OWNERSHIP_BORROWED] / HOUR_MS, "unknown", use->held[0] / HOUR_MS,
                     "useful", GREATER(used - use->lost, 0.0) / HOUR_MS, "lost",
                     use->lost / HOUR_MS, "lostPercent", percent(use->lost, used), "slices",
                     use->slices / HOUR_MS);
}

static json_t *describe_recalls(struct tally_recalls *recalls)
{
    const int64_t *saved = recalls->checkpoints;
    json_t *checkpoints = by_name(saved, &receipt_saveds, "unknown");
    json_t *resumes = by_name(recalls->outcomes, &receipt_outcomes, "waiting");

    json_object_set_new(
        checkpoints, "validPercent",
        percent((double)saved[SAVED_VALID],
                (double)(saved[SAVED_VALID] + saved[SAVED_INVALID] + saved[SAVED_MISSING])));
    json_object_update_new(resumes, json_pack("{s:I,s:I,s:o*}", "fromCheckpoint",
                                              recalls->from_checkpoint, "proven", recalls->proven,
                                              "afterSeconds", spread(&recalls->absences)));
    return json_pack("{s:I,s:I,s:I,s:I,s:o, s:{s:I,s:I,s:I,s:I,s:o*}, s:o,s:o}", "evicted",
                     recalls->evicted, "withdrawn", recalls->withdrawn, "underWay",
                     recalls->under_way, "observed", recalls->observed, "causes",
                     by_name(recalls->causes, &receipt_causes, "unknown"), "notice", "full",
                     recalls->full_notice, "endedByCheckpoint", recalls->ended_by_checkpoint,
                     "cutShort", recalls->cut_short, "none", recalls->no_notice, "givenSeconds",
                     spread(&recalls->notices), "checkpoints", checkpoints, "resumes", resumes);
}

static int compare_gaps(const void *left, const void *right)
{
    const json_t *a = *(json_t *const *)left, *b = *(json_t *const *)right;

    ORDER_BY(jsonx_integer(b, "jobs", 0), jsonx_integer(a, "jobs", 0));
    return strcmp(jsonx_string(a, "reason"), jsonx_string(b, "reason"));
}

static json_t *describe_gaps(const struct tally_funnel *funnel)
{
    json_t *described = json_array(), *count;
    const char *reason;

    for (enum receipt_stage stage = STAGE_PENDING; stage < STAGE_STARTED; stage++) {
        json_auto_t *gaps = json_array();

        json_object_foreach(funnel->stopped[stage], reason, count)
            json_array_append_new(gaps, json_pack("{s:s,s:s,s:O}", "stage",
                                                  receipt_name(&receipt_stages, stage), "reason",
                                                  reason, "jobs", count));
        jsonx_sort(gaps, compare_gaps);
        json_array_extend(described, gaps);
    }
    return described;
}

static json_t *describe_funnel(struct tally_funnel *funnel)
{
    return json_pack("{s:I,s:I,s:I,s:I,s:o*,s:o*,s:o*,s:o}", "pending",
                     funnel->reached[STAGE_PENDING], "admitted", funnel->reached[STAGE_ADMITTED],
                     "placed", funnel->reached[STAGE_PLACED], "started",
                     funnel->reached[STAGE_STARTED], "toAdmitSeconds",
                     spread(&funnel->steps[STAGE_ADMITTED]), "toPlaceSeconds",
                     spread(&funnel->steps[STAGE_PLACED]), "toStartSeconds",
                     spread(&funnel->steps[STAGE_STARTED]), "gaps", describe_gaps(funnel));
}

json_t *tally_describe(struct tally *tally)
{
    return json_pack("{s:s*,s:o,s:o,s:o,s:o}", "class", tally->class_name, "promises",
                     describe_promises(&tally->promises), "hours", describe_use(&tally->use),
                     "recalls", describe_recalls(&tally->recalls), "funnel",
                     describe_funnel(&tally->funnel));
}
