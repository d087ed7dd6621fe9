#include "report/ledger.h"

#include "base/compare.h"
#include "base/json.h"

#include <uthash.h>

struct ledger_row {
    struct ledger_key key;
    struct ledger_sum sums[LEDGER_ITEMS];
    UT_hash_handle hh;
};

#define ROW_EACH(row, ledger) \
    for (struct ledger_row * (row) = (ledger)->rows; (row); (row) = (row)->hh.next)

void ledger_clear(struct ledger *ledger)
{
    HASH_CLEAR(hh, ledger->rows);
    arena_clear(&ledger->arena);
}

/* Each field and a NUL. Compared as bytes, two of these sort as their keys do. */
static char *spell_key(const struct ledger_key *key, size_t *size)
{
    *size = 0;
    for (size_t i = 0; i < LEDGER_FIELDS; i++)
        *size += strlen(key->fields[i] ?: "") + 1;

    char *bytes = mem_alloc(*size, 1), *end = bytes;
    for (size_t i = 0; i < LEDGER_FIELDS; i++)
        end = stpcpy(end, key->fields[i] ?: "") + 1;
    return bytes;
}

static int compare_rows(const struct ledger_row *a, const struct ledger_row *b)
{
    return memcmp(a->hh.key, b->hh.key, LESSER(a->hh.keylen, b->hh.keylen));
}

static struct ledger_row *row_of(struct ledger *ledger, const struct ledger_key *key)
{
    size_t size;
    AUTO_FREE char *bytes = spell_key(key, &size);
    struct ledger_row *row;

    HASH_FIND(hh, ledger->rows, bytes, size, row);
    if (row)
        return row;

    const char *kept = memcpy(arena_alloc(&ledger->arena, size, 1), bytes, size), *field = kept;
    row = ARENA_NEW(&ledger->arena, struct ledger_row, 1);
    for (size_t i = 0; i < LEDGER_FIELDS; field += strlen(field) + 1, i++)
        row->key.fields[i] = *field ? field : NULL;
    HASH_ADD_KEYPTR(hh, ledger->rows, kept, size, row);
    return row;
}

void ledger_add(struct ledger *ledger, const struct ledger_key *key, enum ledger_item item,
                struct ledger_sum sum)
{
    struct ledger_sum *total = &row_of(ledger, key)->sums[item];

    total->seconds += sum.seconds;
    total->unit_seconds += sum.unit_seconds;
    total->micro += sum.micro;
}

/* `number` has `places` decimal places. Zeroes at the end are left out, down to `least` places. */
static json_t *decimal(__int128 number, int places, int least)
{
    char text[48], *at = text + sizeof(text);
    __int128 left = number < 0 ? -number : number;

    for (; places > least && left % 10 == 0; places--)
        left /= 10;
    *--at = '\0';
    for (int digits = 0; left || digits <= places; digits++, left /= 10) {
        if (places && digits == places)
            *--at = '.';
        *--at = (char)('0' + (int)(left % 10));
    }
    if (number < 0)
        *--at = '-';
    return json_string(at);
}

static json_t *money(__int128 micro)
{
    return decimal(micro, 6, 2);
}

static json_t *describe_key(const struct ledger_key *key)
{
    static const char *const names[] = {"account",  "clusterQueue", "class", "mode",
                                        "currency", "unit",         "flavor"};
    json_t *object = json_object();

    for (size_t i = 0; i < LEDGER_FIELDS; i++)
        json_object_set_new(object, names[i], jsonx_text(key->fields[i]));
    return object;
}

json_t *ledger_describe(const struct ledger_key *key, enum ledger_item item, struct ledger_sum sum)
{
    static const char *const names[] = {"Charge",      "SaverCharge", "LateCredit", "RestartCredit",
                                        "QuotaCharge", "LentCredit",  "RestartCost"};
    json_t *line = describe_key(key);

    json_object_update_new(line, json_pack("{s:s,s:o,s:o,s:o}", "item", names[item], "seconds",
                                           decimal(sum.seconds, 0, 0), "unitSeconds",
                                           decimal(sum.unit_seconds, 3, 0), "amount",
                                           money(ledger_is_charge(item) ? sum.micro : -sum.micro)));
    return line;
}

/* Sums up the rows that agree in the fields whose bits are in `kept`. */
static void roll_up(const struct ledger *ledger, unsigned kept, struct ledger *sorted)
{
    ROW_EACH(row, ledger) {
        struct ledger_key key = {{0}};

        for (size_t i = 0; i < LEDGER_FIELDS; i++)
            key.fields[i] = kept & 1U << i ? row->key.fields[i] : NULL;
        for (enum ledger_item item = 0; item < LEDGER_ITEMS; item++)
            ledger_add(sorted, &key, item, row->sums[item]);
    }
    HASH_SORT(sorted->rows, compare_rows);
}

json_t *ledger_lines(const struct ledger *ledger)
{
    CLEANUP(ledger_clear) struct ledger sorted = {0};
    json_t *lines = json_array();

    roll_up(ledger, ~0U, &sorted);
    ROW_EACH(row, &sorted)
        for (enum ledger_item item = 0; item < LEDGER_RESTART_COST; item++)
            if (row->sums[item].seconds || row->sums[item].micro ||
                (item == LEDGER_LENT_CREDIT && row->sums[item].unit_seconds))
                json_array_append_new(lines, ledger_describe(&row->key, item, row->sums[item]));
    return lines;
}

static json_t *describe_total(const struct ledger_row *row)
{
    const struct ledger_sum *full = &row->sums[LEDGER_CHARGE],
                            *saver = &row->sums[LEDGER_SAVER_CHARGE];
    __int128 charge = full->micro + saver->micro, late = row->sums[LEDGER_LATE_CREDIT].micro,
             restart = row->sums[LEDGER_RESTART_CREDIT].micro,
             cost = row->sums[LEDGER_RESTART_COST].micro,
             quota = row->sums[LEDGER_QUOTA_CHARGE].micro,
             lent = row->sums[LEDGER_LENT_CREDIT].micro;
    json_t *total = describe_key(&row->key);

    json_object_update_new(
        total, json_pack("{s:f,s:o,s:o,s:o,s:o,s:o,s:o,s:o,s:o}", "billedHours",
                         (double)(full->seconds + saver->seconds) / 3600, "charge", money(charge),
                         "lateCredit", money(late), "restartCredit", money(restart), "credit",
                         money(late + restart + lent), "due",
                         money(charge + quota - late - restart - lent), "restartCost", money(cost),
                         "quotaCharge", money(quota), "lentCredit", money(lent)));
    return total;
}

json_t *ledger_totals(const struct ledger *ledger, unsigned by)
{
    CLEANUP(ledger_clear) struct ledger sorted = {0};
    json_t *totals = json_array();

    roll_up(ledger, by | 1U << LEDGER_MODE | 1U << LEDGER_CURRENCY, &sorted);
    ROW_EACH(row, &sorted)
        json_array_append_new(totals, describe_total(row));
    return totals;
}
