#include "fleet/volumes.h"

#include "base/text.h"

#define ZONE "topology.kubernetes.io/zone"
#define REGION "topology.kubernetes.io/region"

const struct fleet_zone_key fleet_zone_keys[] = {
    {ZONE, ZONE},
    {REGION, REGION},
    {"failure-domain.beta.kubernetes.io/zone", ZONE},
    {"failure-domain.beta.kubernetes.io/region", REGION},
};

static bool knows_volumes(const struct fleet *fleet)
{
    return fleet->listed[FLEET_VOLUME_CLAIM] && fleet->listed[FLEET_VOLUME] &&
           fleet->listed[FLEET_STORAGE_CLASS];
}

/* That of its volume, or of the class that will make one once a pod is placed; else NULL. */
static const struct fleet_reach *reach_of(const struct fleet *fleet,
                                          const struct fleet_volume_claim *claim)
{
    if (!claim || claim->lost || claim->object.deleted_by)
        return NULL;
    if (claim->volume) {
        const struct fleet_volume *volume = fleet_find(fleet, FLEET_VOLUME, NULL, claim->volume);

        return volume && claim->bound ? &volume->reach : NULL;
    }

    const struct fleet_storage_class *class =
        fleet_find(fleet, FLEET_STORAGE_CLASS, NULL, claim->class_name);
    if (!class || !class->waits_for_pod)
        return NULL;
    return claim->reach.node ? &claim->reach : &class->reach;
}

const char *fleet_missing_volume(const struct fleet *fleet, const char *ns,
                                 const receipt_texts *claims)
{
    LIST_EACH(name, claims)
        if (knows_volumes(fleet) &&
            !reach_of(fleet, fleet_find(fleet, FLEET_VOLUME_CLAIM, ns, *name)))
            return *name;
    return NULL;
}

fleet_reaches fleet_volume_reaches(const struct fleet *fleet, struct arena *arena, const char *ns,
                                   const receipt_texts *claims)
{
    fleet_reaches reaches = {0};

    LIST_EACH(name, claims) {
        const struct fleet_reach *reach =
            reach_of(fleet, fleet_find(fleet, FLEET_VOLUME_CLAIM, ns, *name));

        if (reach && (reach->terms.count || reach->zones.count || reach->node))
            ARENA_ADD(arena, &reaches, reach);
    }
    return reaches;
}

static bool is_in_zones(const fleet_selector *zones, const fleet_labels *labels)
{
    bool has_zone = false, inside = true;

    for (size_t i = 0; zones->count && i < COUNT_OF(fleet_zone_keys); i++) {
        const char *own = fleet_label_value(labels, fleet_zone_keys[i].key);
        const char *value = own ?: fleet_label_value(labels, fleet_zone_keys[i].successor);

        has_zone |= own != NULL;
        LIST_EACH(zone, zones)
            if (text_equal(zone->key, fleet_zone_keys[i].key))
                inside &= text_index(value, zone->values.items, zone->values.count) >= 0;
    }
    return inside || !has_zone;
}

bool fleet_all_reach(const fleet_reaches *reaches, const struct fleet_node *node)
{
    LIST_EACH(each, reaches) {
        const struct fleet_reach *reach = *each;

        if ((reach->node && !text_equal(reach->node, node->object.name)) ||
            !fleet_allows(&(struct fleet_constraints){.affinity = reach->terms}, &node->labels,
                          NULL) ||
            !is_in_zones(&reach->zones, &node->labels))
            return false;
    }
    return true;
}
