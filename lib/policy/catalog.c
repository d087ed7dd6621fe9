#include "policy/catalog.h"

struct policy_catalog policy_catalog_read(const struct policy_field *classes, struct policy *policy)
{
    struct policy_catalog catalog = {.policy = policy, .positions = mem_check(json_object())};
    json_auto_t *seen = mem_check(json_object());
    size_t count = policy_field_count_some(classes, "{name: standard}");

    for (size_t i = 0; i < count; i++) {
        struct policy_field item = policy_field_at(classes, i);
        struct policy_class *class = policy_class_read(&item);
        /* As spelled, so that a refused name is not reported again wherever it is used. */
        const char *name = yamlx_text(item.node, "name");

        ARENA_ADD(&policy->arena, &policy->classes, class);
        class->currency = policy->currency;
        if (!policy_field_unique(POLICY_FIELD(&item, "name"), seen, "class", name))
            continue;
        json_object_set_new(catalog.positions, name, json_integer((json_int_t)i));
        if (class->name)
            LIST_ADD(&catalog.names, class->name);
    }
    return catalog;
}

void policy_catalog_clear(struct policy_catalog *catalog)
{
    json_decref(catalog->positions);
    free(catalog->names.items);
}

const struct policy_class *policy_catalog_find(const struct policy_catalog *catalog,
                                               const struct policy_field *field)
{
    /* With no good name, `classes` has been refused, and that is the problem to fix. */
    if (!policy_field_is(field, YAMLX_SCALAR, "the name of one class") || !catalog->names.count)
        return NULL;

    const char *name = field->node->text;
    const json_t *position = json_object_get(catalog->positions, name);
    if (position)
        return catalog->policy->classes.items[json_integer_value(position)];

    AUTO_FREE char *what = mem_printf("class \"%.63s\" is not defined under classes", name);
    policy_field_refuse_word(field, what, name, catalog->names.items, catalog->names.count);
    return NULL;
}
