/* A place in a policy's YAML, and how to find the next one. lib/pilot reads scenarios with it.
 *
 * Reading never stops at a problem: each function records what it finds wrong and yields nothing,
 * so that one pass reports them all. A field points to its parent, which must outlive it. */
#pragma once

#include "base/arena.h"
#include "base/yaml.h"
#include "policy/schema.h"

#include <jansson.h>

struct policy_reader {
    struct policy_remarks *problems;
    struct arena *arena; /* gets what is read */
    bool skips_unknown_keys;
    const struct policy_shape *shapes; /* for another kind of file; NULL for a policy's */
    size_t shape_count;
};

struct policy_field {
    const struct policy_reader *reader;
    const struct yamlx_node *node; /* NULL if the key was not stated, which is no problem here */
    int line;
    bool is_root;
    struct yamlx_path path;
};

struct policy_field policy_field_root(const struct policy_reader *reader,
                                      const struct yamlx_node *node);
struct policy_field policy_field_get(const struct policy_field *map, const char *key);
struct policy_field policy_field_at(const struct policy_field *list_or_map, size_t index);

/* The address of policy_field_get(), good until the end of the block. */
#define POLICY_FIELD(map, key) ((const struct policy_field[]){policy_field_get(map, key)})

/* Records a problem, and returns false. */
bool policy_field_refuse(const struct policy_field *field, const char *format, ...) PRINTF(2, 3);

/* The same for a word that is none of `words`: "WHAT; did you mean ...?", or the list of them. */
bool policy_field_refuse_word(const struct policy_field *field, const char *what, const char *word,
                              const char *const *words, size_t count);

/* True if the field is stated and of that kind. `wanted` completes "write ...". */
bool policy_field_is(const struct policy_field *field, enum yamlx_kind kind, const char *wanted);

/* True if it is a map. Unknown and missing keys are recorded, and the rest can still be read.
 * `shape` is a place among the reader's shapes. */
bool policy_field_open(const struct policy_field *field, unsigned shape);

/* The length of a list, which may be empty or have no value. */
size_t policy_field_count(const struct policy_field *field, const char *example);

/* The length of a list that must have an item if it is stated at all. */
size_t policy_field_count_some(const struct policy_field *field, const char *example);

/* Adds `name` to `seen`, a JSON object. False if it is NULL or, with a problem, already there. */
bool policy_field_unique(const struct policy_field *field, json_t *seen, const char *what,
                         const char *name);
