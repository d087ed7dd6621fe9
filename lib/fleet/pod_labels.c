#include "fleet/pod_labels.h"

#include "base/hash.h"

static uint32_t shorten(const char *text)
{
    uint64_t hash = hash_text(HASH_START, text);

    return (uint32_t)(hash ^ hash >> 32);
}

struct fleet_pod_label fleet_pod_label(const char *key, const char *value)
{
    return (struct fleet_pod_label){shorten(key), shorten(value)};
}

static const struct fleet_pod_label *find(const fleet_pod_labels *labels, uint32_t key)
{
    LIST_EACH(label, labels)
        if (label->key == key)
            return label;
    return NULL;
}

const struct fleet_pod_label *fleet_pod_label_find(const fleet_pod_labels *labels, const char *key)
{
    return find(labels, shorten(key));
}

fleet_pod_selector fleet_pod_selector_of(struct arena *arena, const fleet_selector *selector)
{
    fleet_pod_selector result = {0};

    LIST_EACH(requirement, selector) {
        struct fleet_pod_requirement *hashed =
            ARENA_ADD(arena, &result, {shorten(requirement->key), .test = requirement->test});

        LIST_EACH(value, &requirement->values)
            ARENA_ADD(arena, &hashed->values, shorten(*value));
    }
    return result;
}

bool fleet_selects_pod(const fleet_pod_selector *selector, const fleet_pod_labels *labels)
{
    LIST_EACH(requirement, selector) {
        const struct fleet_pod_label *label = find(labels, requirement->key);
        bool listed = false;

        for (size_t i = 0; label && i < requirement->values.count; i++)
            listed |= requirement->values.items[i] == label->value;
        if (!fleet_passes(requirement->test, label, listed))
            return false;
    }
    return true;
}
