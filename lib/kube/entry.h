/* Typed fields of one context, cluster or user of a kubeconfig. Private to lib/kube.
 *
 * A field that is missing, null or "" is not set. Each error names file, line, entry and key. */
#pragma once

#include "base/arena.h"
#include "base/yaml.h"
#include "kube/config.h"

struct kube_entry {
    const char *file;
    const char *section;
    const char *name;
    const struct yamlx_node *node; /* NULL has no fields */
};

/* The item of `list` whose `name` is this, or NULL. */
const struct yamlx_node *kube_entry_named(const struct yamlx_node *list, const char *name);

/* Returns false. `message` may be the error's own text. */
bool kube_entry_fail(const struct kube_entry *entry, const char *key, const char *message,
                     struct error *error);

bool kube_entry_has(const struct kube_entry *entry, const char *key);

/* Each yields NULL or false for a field that is not set, and fails on one of another type. */
bool kube_entry_text(const struct kube_entry *entry, const char *key, const char **text,
                     struct error *error);
bool kube_entry_flag(const struct kube_entry *entry, const char *key, bool *flag,
                     struct error *error);
bool kube_entry_list(const struct kube_entry *entry, const char *key,
                     const struct yamlx_node **list, struct error *error);
bool kube_entry_map(const struct kube_entry *entry, const char *key, struct kube_entry *inner,
                    struct error *error);

/* `path` as seen from the entry's file. */
const char *kube_entry_path(const struct kube_entry *entry, const char *path, struct arena *arena);

/* kubeconfig.c: merges kubeconfig files and picks a context. */

/* The first file to name a context, cluster or user defines it whole, and its relative paths start
 * from that file's folder. A NULL `context` means the first current-context. */
struct kube_config *kube_kubeconfig_load(const char *const *paths, size_t count,
                                         const char *context, struct error *error);

/* profile.c: what the keys of a kubeconfig's cluster and user mean. */

/* Fills all of `config` but its namespace. Reads each file once, so that a bad one fails early. */
bool kube_profile_read(struct kube_config *config, const struct kube_entry *cluster,
                       const struct kube_entry *user, struct error *error);
