/* Under fairSharing: each tenant's part of what its cohort lent, beside what its weight is due. */
#include "receipt/shares.h"
#include "base/quantity.h"
#include "report/tally.h"

static json_t *member(json_t *object, const char *key)
{
    if (!json_object_get(object, key))
        json_object_set_new(object, key, json_object());
    return json_object_get(object, key);
}

static void add_to(json_t *object, const char *key, double more)
{
    json_object_set_new(object, key,
                        json_real(json_number_value(json_object_get(object, key)) + more));
}

void tally_borrowing(struct tally_entry *entry, const struct start_receipt *start, double unit_ms)
{
    const struct receipt_subject *subject = &start->subject;

    if (subject->cohort && subject->cluster_queue &&
        (unit_ms > 0 ||
         (start->submitted_at < entry->report->to && receipt_waits_on_shares(start))))
        add_to(member(entry->report->borrowed, subject->cohort), subject->cluster_queue, unit_ms);
}

/* The last of the period stands for all of it, or else the first after it. */
static bool is_nearer(const struct report *report, instant_ms time, instant_ms known)
{
    return time <= report->to ? time > known || known > report->to : time < known;
}

void tally_weights(struct report *report, const json_t *record)
{
    instant_ms time = jsonx_time(record, "spec.time");

    JSON_EACH(cohort, jsonx_at(record, "spec.cohorts")) {
        const char *name = jsonx_string(cohort, "name") ?: "";
        const json_t *known = json_object_get(report->weights, name);

        if (known && !is_nearer(report, time, jsonx_integer(known, "time", 0)))
            continue;

        json_t *queues = json_object();
        JSON_EACH(queue, jsonx_at(cohort, "queues"))
            if (jsonx_string(queue, "name") && json_array_size(jsonx_at(queue, "weights")))
                json_object_set_new(queues, jsonx_string(queue, "name"),
                                    json_deep_copy(jsonx_at(queue, "weights")));
        json_object_set_new(report->weights, name,
                            json_pack("{s:I, s:o}", "time", (json_int_t)time, "queues", queues));
    }
}

static double weight_of(const json_t *step)
{
    quantity_milli weight = 0;

    quantity_parse(jsonx_string(step, "weight") ?: "", &weight, NULL);
    return (double)weight / QUANTITY_UNIT;
}

static const char *parent_at(const json_t *way, size_t index)
{
    return jsonx_string(index ? json_array_get(way, index - 1) : NULL, "cohort") ?: "";
}

/* By cohort, the weights of its children that have borrowed or waited to. */
static json_t *add_up_weights(const json_t *ways, json_t *borrowed)
{
    json_auto_t *counted = json_object();
    json_t *sums = json_object(), *unused;
    const char *queue;

    json_object_foreach(borrowed, queue, unused) {
        const json_t *way = json_object_get(ways, queue);

        JSON_EACH(step, way) {
            const char *cohort = jsonx_string(step, "cohort");

            if (cohort && json_object_get(counted, cohort))
                continue;
            if (cohort)
                json_object_set_new(counted, cohort, json_true());
            add_to(sums, parent_at(way, step_index), weight_of(step));
        }
    }
    return sums;
}

static double due_of(const json_t *way, const json_t *sums)
{
    double due = 100;

    JSON_EACH(step, way) {
        double sum = json_number_value(json_object_get(sums, parent_at(way, step_index)));

        due *= sum > 0 ? weight_of(step) / sum : 0;
    }
    return due;
}

static void describe_cohort(json_t *rows, const char *cohort, const json_t *ways, json_t *borrowed)
{
    json_auto_t *sums = add_up_weights(ways, borrowed);
    const char *queue;
    json_t *unit_ms;
    double total = 0;

    json_object_foreach(borrowed, queue, unit_ms)
        total += json_number_value(unit_ms);
    json_object_foreach(borrowed, queue, unit_ms) {
        const json_t *way = json_object_get(ways, queue);

        json_array_append_new(
            rows, json_pack("{s:s, s:s, s:f, s:f, s:o?}", "cohort", cohort, "clusterQueue", queue,
                            "borrowedHours", json_number_value(unit_ms) / HOUR_MS, "sharePercent",
                            total > 0 ? 100 * json_number_value(unit_ms) / total : 0, "duePercent",
                            way ? json_real(due_of(way, sums)) : NULL));
    }
}

static int compare_rows(const void *first, const void *second)
{
    const json_t *a = *(json_t *const *)first, *b = *(json_t *const *)second;

    return strcmp(jsonx_string(a, "cohort"), jsonx_string(b, "cohort"))
               ?: strcmp(jsonx_string(a, "clusterQueue"), jsonx_string(b, "clusterQueue"));
}

json_t *tally_list_shares(struct report *report)
{
    json_auto_t *rows = json_array();
    const char *cohort;
    json_t *borrowed;

    /* A part of the receipts does not show the whole. */
    if (report->options.tenant || report->options.ns)
        return NULL;
    json_object_foreach(report->borrowed, cohort, borrowed) {
        const json_t *ways = jsonx_at(json_object_get(report->weights, cohort), "queues");

        if (json_object_size(ways))
            describe_cohort(rows, cohort, ways, borrowed);
    }
    jsonx_sort(rows, compare_rows);
    return json_array_size(rows) ? json_incref(rows) : NULL;
}
