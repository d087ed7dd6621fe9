#include "base/time.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Two clocks are never read at one instant, so the system's is taken while they are this close. */
#define NO_JUMP_MS 50

static instant_ms anchor;

static int64_t read_clock(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return now.tv_sec * SECOND_MS + now.tv_nsec / 1000000;
}

instant_ms time_system(void)
{
    return read_clock(CLOCK_REALTIME);
}

void time_anchor(instant_ms epoch)
{
    anchor = epoch;
}

instant_ms time_now(void)
{
    instant_ms system = time_system(), steady = anchor ? anchor + time_monotonic() : system;

    return llabs(system - steady) <= NO_JUMP_MS ? system : steady;
}

duration_ms time_monotonic(void)
{
    return read_clock(CLOCK_BOOTTIME);
}

double time_precise_seconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Reads exactly `digits` digits, then one of `separators` unless there are none. */
static bool read_field(const char **text, int digits, const char *separators, int *value)
{
    for (*value = 0; digits > 0; digits--) {
        if (!isdigit((unsigned char)**text))
            return false;
        *value = *value * 10 + *(*text)++ - '0';
    }
    return !*separators || (**text && strchr(separators, *(*text)++));
}

/* "Z", "+01:00", and as strftime, PostgreSQL and BigQuery write them: "+0100", "+01", " UTC". */
static bool read_offset(const char *text, duration_ms *offset)
{
    int hours, minutes = 0;

    *offset = 0;
    text += *text == ' ';
    if (strcasecmp(text, "Z") == 0 || strcmp(text, "UTC") == 0)
        return true;

    char sign = *text++;
    if ((sign != '+' && sign != '-') || !read_field(&text, 2, "", &hours))
        return false;
    if (*text) {
        text += *text == ':';
        if (!read_field(&text, 2, "", &minutes) || *text)
            return false;
    }
    *offset = (sign == '-' ? -1 : 1) * (hours * HOUR_MS + minutes * MINUTE_MS);
    return hours <= 23 && minutes <= 59;
}

static bool read_instant(const char *text, instant_ms *instant)
{
    struct tm given = {0};
    duration_ms fraction = 0, offset;

    if (!read_field(&text, 4, "-", &given.tm_year) || !read_field(&text, 2, "-", &given.tm_mon) ||
        !read_field(&text, 2, "Tt ", &given.tm_mday) ||
        !read_field(&text, 2, ":", &given.tm_hour) || !read_field(&text, 2, ":", &given.tm_min) ||
        !read_field(&text, 2, "", &given.tm_sec))
        return false;
    if ((*text == '.' || *text == ',') && isdigit((unsigned char)text[1]))
        for (int scale = 100; isdigit((unsigned char)*++text); scale /= 10)
            fraction += (*text - '0') * scale;
    if (!read_offset(text, &offset))
        return false;

    given.tm_year -= 1900;
    given.tm_mon -= 1;
    struct tm normal = given;
    *instant = timegm(&normal) * SECOND_MS + fraction - offset;
    /* timegm() turns February 30 into March 2 rather than refuse it. */
    return normal.tm_mon == given.tm_mon && normal.tm_mday == given.tm_mday &&
           normal.tm_hour == given.tm_hour && normal.tm_min == given.tm_min;
}

bool time_parse(const char *text, instant_ms *instant, struct error *error)
{
    return read_instant(text, instant) ||
           error_set(error, "\"%.60s\" is not a time; write one like 2027-03-01T09:00:00Z", text);
}

static struct time_text format_instant(instant_ms instant, const char *padding)
{
    int fraction = (int)((instant % SECOND_MS + SECOND_MS) % SECOND_MS);
    time_t seconds = (instant - fraction) / SECOND_MS;
    struct time_text result;
    struct tm parts = {0};

    gmtime_r(&seconds, &parts);
    size_t used = strftime(result.text, sizeof(result.text), "%Y-%m-%dT%H:%M:%S", &parts);
    snprintf(result.text + used, sizeof(result.text) - used, ".%03d%sZ", fraction, padding);
    return result;
}

struct time_text time_format(instant_ms instant)
{
    return format_instant(instant, "");
}

struct time_text time_format_micro(instant_ms instant)
{
    return format_instant(instant, "000");
}

static duration_ms read_unit(const char **text)
{
    static const struct {
        const char *name;
        duration_ms size;
    } units[] = {
        {"ms", 1}, {"s", SECOND_MS}, {"m", MINUTE_MS}, {"h", HOUR_MS}, {"d", 24 * HOUR_MS}};
    size_t length = strcspn(*text, "0123456789. ");

    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (strlen(units[i].name) == length && strncmp(*text, units[i].name, length) == 0) {
            *text += length;
            return units[i].size;
        }
    }
    return 0;
}

/* Reads one number with its unit, and returns what is wrong with it, if anything. */
static const char *read_term(const char **text, __int128 *total)
{
    __int128 number = 0, divisor = 1;
    bool in_fraction = false;
    int digits = 0;

    for (; isdigit((unsigned char)**text) || (**text == '.' && !in_fraction); ++*text) {
        if (**text == '.') {
            in_fraction = true;
            continue;
        }
        if (++digits > 18)
            return "has too many digits";
        number = number * 10 + (**text - '0');
        divisor *= in_fraction ? 10 : 1;
    }
    if (!digits)
        return **text == '-' ? "is negative" : "is not a duration";
    *text += strspn(*text, " ");
    if (!**text)
        return "has no unit";
    duration_ms unit = read_unit(text);
    if (!unit)
        return "has an unknown unit";
    number *= unit;
    if (number % divisor)
        return "is finer than a millisecond";
    *total += number / divisor;
    *text += strspn(*text, " ");
    return *total > DURATION_MAX ? "is longer than 100 years" : NULL;
}

bool duration_parse(const char *text, duration_ms *duration, struct error *error)
{
    __int128 total = 0;

    if (strcmp(text, "0") != 0) {
        const char *rest = text;
        do {
            const char *problem = read_term(&rest, &total);
            if (problem)
                return error_set(error,
                                 "\"%.60s\" %s; write a duration like 90s, 1m30s or 2h "
                                 "(units: ms, s, m, h, d)",
                                 text, problem);
        } while (*rest);
    }
    *duration = (duration_ms)total;
    return true;
}

struct time_text duration_format(duration_ms duration)
{
    struct time_text result;
    char *end = stpcpy(result.text, duration < 0 ? "-" : "");
    int64_t left = imaxabs(duration);

    if (left >= HOUR_MS)
        end += sprintf(end, "%" PRId64 "h", left / HOUR_MS);
    if (left % HOUR_MS >= MINUTE_MS)
        end += sprintf(end, "%dm", (int)(left % HOUR_MS / MINUTE_MS));
    if (left % MINUTE_MS || !left) {
        end +=
            sprintf(end, "%d.%03d", (int)(left % MINUTE_MS / SECOND_MS), (int)(left % SECOND_MS));
        while (end[-1] == '0')
            end--;
        memcpy(end[-1] == '.' ? end - 1 : end, "s", 2);
    }
    return result;
}
