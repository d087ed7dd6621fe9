#include "report/spell.h"

#include "base/compare.h"
#include "base/decimal.h"

static const char *with_commas(struct arena *arena, const char *number)
{
    char *marked = ARENA_NEW(arena, char, 2 * strlen(number) + 1), *end = marked;

    if (*number == '-')
        *end++ = *number++;
    for (size_t left = strspn(number, "0123456789"); left; left--) {
        *end++ = *number++;
        if (left > 1 && left % 3 == 1)
            *end++ = ',';
    }
    memcpy(end, number, strlen(number) + 1);
    return marked;
}

static const char *spell_amount(struct arena *arena, double amount)
{
    double size = amount < 0 ? -amount : amount;
    int places = size == 0 ? 0 : size < 1 ? 3 : 1;

    return with_commas(arena, arena_printf(arena, "%.*f", places, amount));
}

static const char *spell_cents(struct arena *arena, const char *exact)
{
    const int64_t cent = DECIMAL_UNIT / 100;
    bool negative = *exact == '-';
    int64_t micro;

    if (!decimal_parse(exact + negative, &micro, NULL) || micro > INT64_MAX - cent)
        return with_commas(arena, exact);
    micro = (micro + cent / 2) / cent * cent;
    return with_commas(arena, decimal_format(negative ? -micro : micro).text);
}

static const char *spell_percent(struct arena *arena, double percent)
{
    if (percent == 0 || percent == 100)
        return arena_printf(arena, "%.0f%%", percent);
    if (percent < 0.05)
        return "<0.1%";
    return percent >= 99.95 && percent < 100 ? ">99.9%" : arena_printf(arena, "%.1f%%", percent);
}

static const char *spell_seconds(struct arena *arena, double seconds)
{
    double size = LESSER(seconds < 0 ? -seconds : seconds, (double)DURATION_MAX / SECOND_MS);
    duration_ms grain = size < 1 ? 1 : size < 60 ? 100 : SECOND_MS;
    duration_ms rounded = ((duration_ms)(size * SECOND_MS + 0.5) + grain / 2) / grain * grain;

    return arena_printf(arena, "%s%s", seconds < 0 ? "-" : "", duration_format(rounded).text);
}

const char *report_spell_time(struct arena *arena, instant_ms instant)
{
    struct time_text utc = time_format(instant);

    return arena_printf(arena, "%.10s %.8s", utc.text, utc.text + 11);
}

const char *report_spell(struct arena *arena, enum report_form form, const json_t *value)
{
    const char *text = json_string_value(value);
    instant_ms instant;

    if (form == REPORT_PLAIN && json_is_integer(value))
        return arena_printf(arena, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    if (!value || (form == REPORT_PLAIN && !text))
        return "-";
    if (text && form == REPORT_TIME && time_parse(text, &instant, NULL))
        return report_spell_time(arena, instant);
    if (text && form == REPORT_CENTS)
        return spell_cents(arena, text);
    if (text)
        return form == REPORT_MONEY ? with_commas(arena, text) : text;
    return json_is_number(value) ? report_spell_number(arena, form, json_number_value(value))
                                 : "Unknown";
}

const char *report_spell_number(struct arena *arena, enum report_form form, double number)
{
    if (form == REPORT_PERCENT)
        return spell_percent(arena, number);
    if (form == REPORT_SECONDS)
        return spell_seconds(arena, number);
    return form == REPORT_AMOUNT ? spell_amount(arena, number)
                                 : with_commas(arena, arena_printf(arena, "%.0f", number));
}
