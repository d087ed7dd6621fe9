/* A YAML document to which things can be added, and which remembers what was there before. */
#pragma once

#include "base/arena.h"
#include "base/yaml.h"

#include <jansson.h>

/* Aliases and merges are written out, so each has one parent. All live in one arena. */
struct cli_draft {
    enum yamlx_kind kind;
    const char *key; /* NULL unless it is in a map */
    const char *text;
    bool plain;                        /* as in a yamlx_node */
    const struct yamlx_member *source; /* NULL if it was added */
    LIST(struct cli_draft *) children;
};

/* `source` must outlive the draft. */
struct cli_draft *cli_draft_read(struct arena *arena, const struct yamlx_member *source);

/* Each makes something new, to be added. The first takes over `value`. */
struct cli_draft *cli_draft_new(struct arena *arena, json_t *value) RETURNS_NONNULL;
struct cli_draft *cli_draft_copy(struct arena *arena, const struct cli_draft *draft);

/* Each accepts NULL, and returns NULL for what is missing or null. A path is keys joined by dots.
 */
struct cli_draft *cli_draft_get(const struct cli_draft *map, const char *key);
struct cli_draft *cli_draft_at(const struct cli_draft *map, const char *path);
const char *cli_draft_text(const struct cli_draft *map, const char *key);
struct cli_draft *cli_draft_find(const struct cli_draft *list, const char *key, const char *text);

/* `key` is NULL for a list. Returns `child`. */
struct cli_draft *cli_draft_append(struct arena *arena, struct cli_draft *parent, const char *key,
                                   struct cli_draft *child);
void cli_draft_prepend(struct arena *arena, struct cli_draft *list, struct cli_draft *item);

/* The list or map under `key`, which is made if it is missing or null. */
struct cli_draft *cli_draft_ensure(struct arena *arena, struct cli_draft *map, const char *key,
                                   enum yamlx_kind kind) RETURNS_NONNULL;

bool cli_draft_is_changed(const struct cli_draft *draft);

/* Whether `node` says the same, in whatever order of keys. */
bool cli_draft_equals(const struct cli_draft *draft, const struct yamlx_node *node);

/* Walks the children of a draft, or nothing for NULL. */
#define CLI_DRAFT_EACH(child, parent)                                                      \
    for (struct cli_draft *const *child##_at = (parent) ? (parent)->children.items : NULL, \
                                 *(child);                                                 \
         child##_at && child##_at < (parent)->children.items + (parent)->children.count && \
         ((child) = *child##_at);                                                          \
         child##_at++)
