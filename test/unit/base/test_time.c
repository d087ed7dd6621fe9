#include "base/time.h"
#include "unit.h"

static const struct {
    const char *text;
    duration_ms value;
    const char *canonical;
} durations[] = {
    {"90s", 90000, "1m30s"},
    {"1m30s", 90000, "1m30s"},
    {"1m 30s", 90000, "1m30s"},
    {"1.5h", 5400000, "1h30m"},
    {"250ms", 250, "0.25s"},
    {"2d", 172800000, "48h"},
    {"0", 0, "0s"},
    {"0s", 0, "0s"},
    {"10 s", 10000, "10s"},
};

TEST_EACH(a_duration_is_read_and_spelled, COUNT_OF(durations))
{
    duration_ms value = -1;

    ck_assert(duration_parse(durations[round].text, &value, NULL));
    ck_assert_int_eq(value, durations[round].value);
    struct time_text spelled = duration_format(value);
    ck_assert_str_eq(spelled.text, durations[round].canonical);
}

static const char *const bad_durations[][2] = {
    {"30", "has no unit"},
    {"1m30", "has no unit"},
    {"5min", "unknown unit"},
    {"0x", "unknown unit"},
    {"5M", "unknown unit"},
    {"-5s", "negative"},
    {"", "not a duration"},
    {"0.0001s", "finer than"},
    {"999999999999h", "longer than"},
    {"99999999999999999999999s", "too many digits"},
};

TEST_EACH(a_bad_duration_names_its_fault, COUNT_OF(bad_durations))
{
    struct error error;
    duration_ms value;

    ck_assert(!duration_parse(bad_durations[round][0], &value, &error));
    assert_contains(error.text, bad_durations[round][1]);
}

TEST(an_instant_keeps_its_milliseconds_and_loses_its_offset)
{
    instant_ms instant;

    ck_assert(time_parse("2027-03-01T10:30:00.123456+01:30", &instant, NULL));
    struct time_text spelled = time_format(instant), micro = time_format_micro(instant);
    ck_assert_str_eq(spelled.text, "2027-03-01T09:00:00.123Z");
    ck_assert_str_eq(micro.text, "2027-03-01T09:00:00.123000Z");
}

static const char *const nine_oclock[] = {
    "2027-03-01T09:00:00+0000", "2027-03-01T07:30:00-0130",  "2027-03-01 10:00:00+01",
    "2027-03-01 09:00:00 UTC",  "2027-03-01 10:00:00 +0100", "2027-03-01T09:00:00,000Z",
};

TEST_EACH(an_offset_is_read_as_other_tools_write_it, COUNT_OF(nine_oclock))
{
    instant_ms instant;

    ck_assert(time_parse(nine_oclock[round], &instant, NULL));
    struct time_text spelled = time_format(instant);
    ck_assert_str_eq(spelled.text, "2027-03-01T09:00:00.000Z");
}

static const char *const bad_instants[] = {
    "2027-03-01T09:00:00+010",
    "2027-03-01T09:00:00+01:",
    "2027-03-01T09:00:00 CET",
    "2027-03-01T09:00:00 ",
    "2027-02-30T00:00:00Z",
    "2027-03-01T09:00:00",
    "2027-03-01",
    "2027-03-01T24:00:00Z",
    "2027-03-01T09:00:00Zx",
    "",
};

TEST_EACH(an_impossible_or_zoneless_instant_is_refused, COUNT_OF(bad_instants))
{
    instant_ms instant;

    ck_assert(!time_parse(bad_instants[round], &instant, NULL));
}
