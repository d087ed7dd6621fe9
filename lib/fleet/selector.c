#include "fleet/selector.h"

#include "base/hash.h"
#include "base/text.h"

#include <errno.h>

const char *fleet_label_value(const fleet_labels *labels, const char *key)
{
    LIST_EACH(label, labels)
        if (text_equal(label->key, key))
            return label->value;
    return NULL;
}

bool fleet_labels_include(const fleet_labels *labels, const fleet_labels *wanted)
{
    LIST_EACH(label, wanted)
        if (!text_equal(fleet_label_value(labels, label->key), label->value))
            return false;
    return true;
}

static bool read_integer(const char *text, long long *number)
{
    char *end;

    errno = 0;
    *number = strtoll(text, &end, 10);
    return *text && !*end && !errno;
}

static bool compares(const struct fleet_requirement *requirement, const char *value)
{
    long long actual, limit;

    if (!value || requirement->values.count != 1 || !read_integer(value, &actual) ||
        !read_integer(requirement->values.items[0], &limit))
        return false;
    return requirement->test == FLEET_GT ? actual > limit : actual < limit;
}

static bool holds(const struct fleet_requirement *requirement, const fleet_labels *labels)
{
    const char *value = fleet_label_value(labels, requirement->key);
    bool listed = text_index(value, requirement->values.items, requirement->values.count) >= 0;

    return requirement->test == FLEET_GT || requirement->test == FLEET_LT
               ? compares(requirement, value)
               : fleet_passes(requirement->test, value, listed);
}

static bool all_hold(const fleet_selector *selector, const fleet_labels *labels,
                     const fleet_labels *only_keys)
{
    LIST_EACH(requirement, selector)
        if ((!only_keys || fleet_label_value(only_keys, requirement->key)) &&
            !holds(requirement, labels))
            return false;
    return true;
}

bool fleet_selects(const fleet_selector *selector, const fleet_labels *labels)
{
    return all_hold(selector, labels, NULL);
}

uint64_t fleet_hash_selector(uint64_t hash, const fleet_selector *selector)
{
    LIST_EACH(requirement, selector) {
        hash = hash_number(hash_text(hash, requirement->key), requirement->test);
        LIST_EACH(value, &requirement->values)
            hash = hash_text(hash, *value);
        hash = hash_text(hash, NULL);
    }
    return hash_text(hash, NULL);
}

bool fleet_allows(const struct fleet_constraints *constraints, const fleet_labels *labels,
                  const fleet_labels *only_keys)
{
    if ((constraints->too_large && !only_keys) ||
        !all_hold(&constraints->node_selector, labels, only_keys))
        return false;
    LIST_EACH(term, &constraints->affinity)
        if (all_hold(term, labels, only_keys))
            return true;
    return constraints->affinity.count == 0;
}

static bool tolerated(const fleet_tolerations *tolerations, const struct fleet_taint *taint)
{
    LIST_EACH(toleration, tolerations)
        if ((!toleration->key || text_equal(toleration->key, taint->key)) &&
            (!toleration->effect || text_equal(toleration->effect, taint->effect)) &&
            (toleration->any_value || text_equal(toleration->value, taint->value)))
            return true;
    return false;
}

bool fleet_tolerates(const fleet_tolerations *pod, const fleet_tolerations *flavor,
                     const fleet_taints *taints)
{
    LIST_EACH(taint, taints)
        if (!tolerated(pod, taint) && !tolerated(flavor, taint))
            return false;
    return true;
}
