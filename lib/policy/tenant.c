#include "policy/catalog.h"
#include "policy/value.h"

static void read_booking(const struct policy_field *field, json_t *seen,
                         struct policy_booking *booking)
{
    struct policy_field name = policy_field_get(field, "name");

    booking->name = policy_value_name(&name, POLICY_NAME_LABEL);
    policy_field_unique(&name, seen, "booking", booking->name);
    policy_value_instant(POLICY_FIELD(field, "at"), &booking->at);
    policy_value_duration(POLICY_FIELD(field, "wait"), &booking->wait);
    booking->flavor = policy_value_name(POLICY_FIELD(field, "flavor"), POLICY_NAME_OBJECT);
    policy_value_amounts(POLICY_FIELD(field, "resources"), &booking->resources);
}

static void read_bookings(const struct policy_field *field, struct policy_tenant *tenant)
{
    json_auto_t *seen = mem_check(json_object());
    size_t count = policy_field_count(field, "{name: NAME, at: TIME, resources: {...}}");

    for (size_t i = 0; i < count; i++) {
        struct policy_field item = policy_field_at(field, i);

        if (policy_field_open(&item, POLICY_SHAPE_BOOKING))
            read_booking(&item, seen, ARENA_ADD(field->reader->arena, &tenant->bookings, {0}));
    }
}

static void read_classes(const struct policy_field *field, const struct policy_catalog *catalog,
                         struct policy_tenant *tenant)
{
    json_auto_t *seen = mem_check(json_object());
    size_t count =
        policy_field_count_some(field, catalog->names.count ? catalog->names.items[0] : "NAME");

    for (size_t i = 0; i < count; i++) {
        struct policy_field item = policy_field_at(field, i);
        const struct policy_class *class = policy_catalog_find(catalog, &item);

        if (class && policy_field_unique(&item, seen, "class", class->name))
            ARENA_ADD(field->reader->arena, &tenant->classes, class);
    }
}

static void read_tenant(const struct policy_field *field, const struct policy_catalog *catalog,
                        json_t *seen, struct policy_tenant *tenant)
{
    struct policy_field queue = policy_field_get(field, "clusterQueue");
    struct policy_field within = policy_field_get(field, "withinClusterQueue");
    struct policy_field prices = policy_field_get(field, "quotaPrices");

    tenant->cluster_queue = policy_value_name(&queue, POLICY_NAME_OBJECT);
    policy_field_unique(&queue, seen, "tenant", tenant->cluster_queue);
    tenant->account = policy_value_name(POLICY_FIELD(field, "account"), POLICY_NAME_FREE);
    if (within.node)
        tenant->displaces = policy_value_choice(&within, &policy_choice_within);
    tenant->quota_prices = prices.node ? policy_quota_prices_read(&prices, catalog->policy)
                                       : catalog->policy->quota_prices;
    read_classes(POLICY_FIELD(field, "classes"), catalog, tenant);
    read_bookings(POLICY_FIELD(field, "bookings"), tenant);
}

void policy_tenants_read(const struct policy_field *tenants, const struct policy_catalog *catalog,
                         struct policy *policy)
{
    json_auto_t *seen = mem_check(json_object());
    size_t count = policy_field_count(tenants, "{clusterQueue: NAME, classes: [NAME]}");

    for (size_t i = 0; i < count; i++) {
        struct policy_field item = policy_field_at(tenants, i);

        if (policy_field_open(&item, POLICY_SHAPE_TENANT))
            read_tenant(
                &item, catalog, seen,
                ARENA_ADD(&policy->arena, &policy->tenants, {.displaces = policy->displaces}));
    }
}
