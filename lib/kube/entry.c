#include "kube/entry.h"

#include "base/text.h"

#include <string.h>
#include <strings.h>

const struct yamlx_node *kube_entry_named(const struct yamlx_node *list, const char *name)
{
    for (size_t i = 0; list && i < list->members.count; i++) {
        const struct yamlx_node *item = list->members.items[i].value;

        if (text_equal(yamlx_text(item, "name"), name))
            return item;
    }
    return NULL;
}

bool kube_entry_fail(const struct kube_entry *entry, const char *key, const char *message,
                     struct error *error)
{
    const struct yamlx_member *member = yamlx_member(entry->node, key);
    AUTO_FREE char *place = mem_printf("%s \"%s\": %s", entry->section, entry->name, key);
    AUTO_FREE char *whole = yamlx_describe(member ? member->line : 0, place, message);

    return error_set(error, "%s: %s", entry->file, whole);
}

static const struct yamlx_node *field(const struct kube_entry *entry, const char *key)
{
    const struct yamlx_node *node = yamlx_get(entry->node, key);

    if (!node || node->kind == YAMLX_NULL || (node->kind == YAMLX_SCALAR && !*node->text))
        return NULL;
    return node;
}

static bool typed_field(const struct kube_entry *entry, const char *key, enum yamlx_kind kind,
                        const struct yamlx_node **node, struct error *error)
{
    static const char *const complaints[] = {
        [YAMLX_SCALAR] = "must be a single value",
        [YAMLX_LIST] = "must be a list",
        [YAMLX_MAP] = "must hold keys and values; check the indentation",
    };

    *node = field(entry, key);
    return !*node || (*node)->kind == kind || kube_entry_fail(entry, key, complaints[kind], error);
}

bool kube_entry_has(const struct kube_entry *entry, const char *key)
{
    return field(entry, key) != NULL;
}

bool kube_entry_text(const struct kube_entry *entry, const char *key, const char **text,
                     struct error *error)
{
    const struct yamlx_node *node;
    bool valid = typed_field(entry, key, YAMLX_SCALAR, &node, error);

    *text = valid && node ? node->text : NULL;
    return valid;
}

bool kube_entry_flag(const struct kube_entry *entry, const char *key, bool *flag,
                     struct error *error)
{
    static const char *const spellings[] = {"false", "true", "no", "yes", "off", "on"};
    const char *text;

    if (!kube_entry_text(entry, key, &text, error))
        return false;
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        *flag = i % 2;
        if (strcasecmp(text ?: "false", spellings[i]) == 0)
            return true;
    }
    return kube_entry_fail(entry, key, "must be true or false", error);
}

bool kube_entry_list(const struct kube_entry *entry, const char *key,
                     const struct yamlx_node **list, struct error *error)
{
    return typed_field(entry, key, YAMLX_LIST, list, error);
}

bool kube_entry_map(const struct kube_entry *entry, const char *key, struct kube_entry *inner,
                    struct error *error)
{
    const struct yamlx_node *node;

    if (!typed_field(entry, key, YAMLX_MAP, &node, error))
        return false;
    *inner = (struct kube_entry){entry->file, entry->section, entry->name, node};
    return true;
}

const char *kube_entry_path(const struct kube_entry *entry, const char *path, struct arena *arena)
{
    const char *slash = strrchr(entry->file, '/');

    if (path[0] == '/' || !slash)
        return arena_strdup(arena, path);
    return arena_printf(arena, "%.*s/%s", (int)(slash - entry->file), entry->file, path);
}
