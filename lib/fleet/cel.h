/* The part of CEL in which device selectors are usually written.
 *
 * It knows `device.driver`, `device.attributes` and `device.capacity`; comparisons, `in`, `!`, `&&`
 * and `||`; has() and quantity(); and the methods compareTo, isGreaterThan, isLessThan, lowerAscii,
 * startsWith, endsWith, contains, and matches with a pattern of words, `.` and `.*`. Tenants write
 * selectors, so it takes time in proportion to the text, allocates nothing and never fails. */
#pragma once

#include "base/list.h"
#include "base/quantity.h"

/* An attribute or a capacity. */
struct cel_fact {
    const char *domain, *name;
    enum {
        CEL_FACT_TEXT,
        CEL_FACT_NUMBER,
        CEL_FACT_BOOL,
        CEL_FACT_VERSION,
        CEL_FACT_CAPACITY
    } type;
    const char *text;
    quantity_milli number;
};

struct cel_device {
    const char *driver;
    LIST(struct cel_fact) facts;
};

/* In this order, so that the answer of several selectors is the least of theirs. */
enum cel_answer { CEL_NO, CEL_UNKNOWN, CEL_YES };

/* CEL_UNKNOWN if the answer turns on something that is not known here. A selector that needs an
 * attribute which the device lacks does not select it. */
enum cel_answer cel_selects(const char *expression, const struct cel_device *device);
