/* Instants and durations, both in milliseconds, and their spellings. */
#pragma once

#include "base/error.h"

#include <stdint.h>

typedef int64_t instant_ms; /* since the Unix epoch */
typedef int64_t duration_ms;

#define SECOND_MS INT64_C(1000)
#define MINUTE_MS (60 * SECOND_MS)
#define HOUR_MS (60 * MINUTE_MS)
#define DURATION_MAX (100 * 365 * 24 * HOUR_MS)

#define TIME_UNSET INT64_C(0)
/* Later than any instant and longer than any duration, with room to add a few without overflow. */
#define TIME_NEVER (INT64_MAX / 16)

/* As Kubernetes records it. */
static inline instant_ms time_whole_second(instant_ms instant)
{
    return instant - instant % SECOND_MS;
}

struct time_text {
    char text[40];
};

instant_ms time_now(void); /* the system's, unless it has been anchored */
instant_ms time_system(void);
duration_ms time_monotonic(void); /* from an arbitrary start; counts time spent suspended */

double time_precise_seconds(void); /* from an arbitrary start, for measuring */

/* From now on, time_now() is time_monotonic() + `epoch`, however the system's clock jumps. */
void time_anchor(instant_ms epoch);

/* RFC 3339, with any offset, also as +0100, +01 or UTC. Digits beyond the millisecond are dropped.
 */
bool time_parse(const char *text, instant_ms *instant, struct error *error);
struct time_text time_format(instant_ms instant);       /* 2027-03-01T09:00:00.000Z */
struct time_text time_format_micro(instant_ms instant); /* six digits, as a MicroTime needs */

/* "90s", "1m30s", "1.5h", "250ms", "2d" or "0", up to DURATION_MAX. The error gives the remedy. */
bool duration_parse(const char *text, duration_ms *duration, struct error *error);
struct time_text duration_format(duration_ms duration); /* "1m30s", "2.5s", "0s" */
