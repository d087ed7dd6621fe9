#include "report/headlines.h"

#include "base/text.h"
#include "report/spell.h"

#define SAY(...) arena_printf(arena, __VA_ARGS__)
#define SPELL(form, root, path) REPORT_SPELL(arena, form, root, path)

const char *report_hours_name(const json_t *summary, struct arena *arena)
{
    const char *unit = jsonx_string(summary, "unit");

    return SAY(text_equal(unit, "GPU") ? "%s-hours" : "Hours of %s", unit);
}

const char *report_scope(const json_t *summary, struct arena *arena)
{
    static const char *const filters[] = {"tenant", "cohort", "namespace"};
    const char *scope =
        jsonx_string(summary, "from")
            ? SAY("%s to %s UTC", SPELL(TIME, summary, "from"), SPELL(TIME, summary, "to"))
            : SAY("As of %s UTC", SPELL(TIME, summary, "madeAt"));

    for (size_t i = 0; i < COUNT_OF(filters); i++)
        if (jsonx_string(summary, filters[i]))
            scope = SAY("%s, %s %s", scope, filters[i], jsonx_string(summary, filters[i]));
    return scope;
}

const char *report_misses_left_out(const json_t *summary, size_t shown, struct arena *arena)
{
    if ((int64_t)shown >= jsonx_integer(summary, "total.promises.missed", 0))
        return NULL;
    return SAY("Only %s of the %s misses %s listed: those that were late the longest.",
               report_spell_number(arena, REPORT_COUNT, (double)shown),
               SPELL(COUNT, summary, "total.promises.missed"), shown == 1 ? "is" : "are");
}

const char *report_stand_in_quota(const json_t *summary)
{
    instant_ms known_from = jsonx_time(summary, "utilization.quotaKnownFrom");

    if (known_from <= jsonx_time(summary, "from"))
        return NULL;
    return known_from < jsonx_time(summary, "madeAt") ? "earliest known" : "present";
}

static struct report_headline utilization(const json_t *summary, struct arena *arena)
{
    const json_t *figures = jsonx_at(summary, "utilization");
    const char *stand_in = report_stand_in_quota(summary);

    return (struct report_headline){
        "Utilization", SPELL(PERCENT, figures, "percent"),
        json_is_null(jsonx_at(figures, "percent")) ? "no nominal quota is known"
        : !jsonx_at(figures, "percent")            ? "no quota is owned"
        : stand_in ? SAY("of nominal quota, taking the %s one", stand_in)
                   : "of nominal quota",
        false};
}

static struct report_headline promises(const json_t *figures, struct arena *arena)
{
    return (struct report_headline){
        "Promises kept", SPELL(PERCENT, figures, "keptPercent"),
        SAY("%s kept, %s missed", SPELL(COUNT, figures, "kept"), SPELL(COUNT, figures, "missed")),
        jsonx_integer(figures, "missed", 0) > 0};
}

static struct report_headline bill(const json_t *total, struct arena *arena)
{
    const char *currency = jsonx_string(total, "currency");

    return (struct report_headline){
        SAY("%s%s%s", text_equal(jsonx_string(total, "mode"), "observe") ? "Would be due" : "Due",
            currency ? " in " : "", currency ?: ""),
        SPELL(CENTS, total, "due"), SAY("after credits of %s", SPELL(CENTS, total, "credit")),
        false};
}

report_headlines report_list_headlines(const json_t *summary, struct arena *arena)
{
    const json_t *total = jsonx_at(summary, "total");
    report_headlines list = {0};

    if (!json_array_size(jsonx_at(summary, "classes")) &&
        !json_array_size(jsonx_at(summary, "bills.totals")))
        return list;
    ARENA_ADD(arena, &list, utilization(summary, arena));
    ARENA_ADD(arena, &list, promises(jsonx_at(total, "promises"), arena));
    ARENA_ADD(arena, &list,
              {SAY("%s, useful", report_hours_name(summary, arena)),
               SPELL(AMOUNT, total, "hours.useful"),
               SAY("and %s lost", SPELL(AMOUNT, total, "hours.lost")), false});
    if (jsonx_integer(total, "recalls.evicted", 0))
        ARENA_ADD(arena, &list,
                  {"Evictions", SPELL(COUNT, total, "recalls.evicted"),
                   SAY("%s checkpointed", SPELL(COUNT, total, "recalls.checkpoints.valid")),
                   false});
    JSON_EACH(each, jsonx_at(summary, "bills.totals"))
        ARENA_ADD(arena, &list, bill(each, arena));
    return list;
}
