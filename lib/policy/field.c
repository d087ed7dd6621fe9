#include "policy/field.h"

#include "base/compare.h"
#include "base/spelling.h"
#include "base/text.h"

#include <string.h>

#define MAX_WORDS_LISTED POLICY_MAX_KEYS
#define MAX_WORDS_COMPARED 128
#define MAX_PROBLEMS_WORDED 1000

static const struct yamlx_path *path_of(const struct policy_field *field)
{
    return field->is_root ? NULL : &field->path;
}

struct policy_field policy_field_root(const struct policy_reader *reader,
                                      const struct yamlx_node *node)
{
    return (struct policy_field){reader, node, node->line, .is_root = true};
}

struct policy_field policy_field_get(const struct policy_field *map, const char *key)
{
    const struct yamlx_member *member = yamlx_member(map->node, key);

    return (struct policy_field){map->reader, member ? member->value : NULL,
                                 member ? member->line : map->line, .path = {path_of(map), key, 0}};
}

struct policy_field policy_field_at(const struct policy_field *list_or_map, size_t index)
{
    const struct yamlx_member *member = &list_or_map->node->members.items[index];

    return (struct policy_field){list_or_map->reader, member->value, member->line,
                                 .path = {path_of(list_or_map), member->key, index}};
}

/* A text can hold half a million problems, and wording them all would take seconds. */
static bool only_counted(const struct policy_field *field)
{
    struct policy_remarks *problems = field->reader->problems;

    if (problems->total < MAX_PROBLEMS_WORDED)
        return false;
    problems->total++;
    return true;
}

bool policy_field_refuse(const struct policy_field *field, const char *format, ...)
{
    if (only_counted(field))
        return false;
    AUTO_FREE char *message = MEM_FORMAT(format);
    policy_remarks_add(field->reader->problems, field->line, yamlx_path_format(path_of(field)).text,
                       message);
    return false;
}

static char *join(const char *const *words, size_t count)
{
    char *joined = mem_strdup("");

    for (size_t i = 0; i < count && i <= MAX_WORDS_LISTED; i++) {
        if (!words[i])
            continue;
        AUTO_FREE char *before = joined;
        joined = mem_printf("%s%s%s", before, *before ? ", " : "",
                            i < MAX_WORDS_LISTED ? words[i] : "...");
    }
    return joined;
}

bool policy_field_refuse_word(const struct policy_field *field, const char *what, const char *word,
                              const char *const *words, size_t count)
{
    if (only_counted(field))
        return false;

    bool guesses = field->reader->problems->total < POLICY_MAX_REMARKS;
    const char *meant =
        guesses ? spelling_nearest(word, words, LESSER(count, MAX_WORDS_COMPARED)) : NULL;

    if (meant)
        return policy_field_refuse(field, "%s; did you mean \"%s\"?", what, meant);
    AUTO_FREE char *all = join(words, count);
    return policy_field_refuse(field, "%s; use one of: %s", what, all);
}

bool policy_field_is(const struct policy_field *field, enum yamlx_kind kind, const char *wanted)
{
    const struct yamlx_node *node = field->node;

    if (!node || node->kind == kind)
        return node != NULL;
    if (node->kind == YAMLX_SCALAR)
        return policy_field_refuse(field, "\"%.60s\" is a single value; write %s", node->text,
                                   wanted);
    return policy_field_refuse(field, "%s; write %s",
                               node->kind == YAMLX_NULL   ? "has no value"
                               : node->kind == YAMLX_LIST ? "is a list"
                                                          : "is a map",
                               wanted);
}

static const struct policy_shape *shapes_of(const struct policy_reader *reader)
{
    return reader->shapes ?: policy_shapes;
}

static const struct policy_shape *home_of(const struct policy_reader *reader, const char *key)
{
    for (size_t i = 0; i < (reader->shapes ? reader->shape_count : POLICY_SHAPE_COUNT); i++)
        if (text_index(key, shapes_of(reader)[i].keys, POLICY_MAX_KEYS) >= 0)
            return &shapes_of(reader)[i];
    return NULL;
}

/* Returns the key that was probably meant, so that it is not reported as missing too. */
static const char *refuse_key(const struct policy_field *field, const struct policy_shape *shape)
{
    if (only_counted(field))
        return NULL;

    const char *key = field->path.key;
    const char *meant = spelling_nearest(key, shape->keys, POLICY_MAX_KEYS);
    const struct policy_shape *home = meant ? NULL : home_of(field->reader, key);

    if (home)
        policy_field_refuse(field, "unknown key here; it belongs %s, so move or indent it",
                            home->place);
    else if (strchr(key, ':'))
        policy_field_refuse(field, "unknown key; put a space after the colon");
    else if (*key && !key[strspn(key, "0123456789")])
        policy_field_refuse(field, "a comma split a number; write it like 3.20 or 1024");
    else
        policy_field_refuse_word(field, "unknown key", key, shape->keys, POLICY_MAX_KEYS);
    return meant;
}

static void check_keys(const struct policy_field *map, const struct policy_shape *shape)
{
    bool present[POLICY_MAX_KEYS] = {0};

    for (size_t i = 0; i < map->node->members.count; i++) {
        struct policy_field member = policy_field_at(map, i);
        int index = text_index(member.path.key, shape->keys, POLICY_MAX_KEYS);

        if (index < 0 && !map->reader->skips_unknown_keys)
            index = text_index(refuse_key(&member, shape), shape->keys, POLICY_MAX_KEYS);
        if (index >= 0)
            present[index] = true;
    }
    for (size_t i = 0; i < POLICY_MAX_KEYS && shape->examples[i]; i++)
        if (!present[i])
            policy_field_refuse(POLICY_FIELD(map, shape->keys[i]), "is required; add \"%s: %s\"",
                                shape->keys[i], shape->examples[i]);
}

bool policy_field_open(const struct policy_field *field, unsigned shape)
{
    const struct policy_shape *keys = &shapes_of(field->reader)[shape];
    AUTO_FREE char *wanted =
        mem_printf("a map of keys, such as \"%s: %s\"", keys->keys[0], keys->examples[0]);

    if (!policy_field_is(field, YAMLX_MAP, wanted))
        return false;
    check_keys(field, keys);
    return true;
}

static size_t count_items(const struct policy_field *field, const char *example)
{
    AUTO_FREE char *wanted = mem_printf("a list, like [%s]", example);

    return policy_field_is(field, YAMLX_LIST, wanted) ? field->node->members.count : 0;
}

size_t policy_field_count(const struct policy_field *field, const char *example)
{
    return field->node && field->node->kind == YAMLX_NULL ? 0 : count_items(field, example);
}

size_t policy_field_count_some(const struct policy_field *field, const char *example)
{
    if (field->node && field->node->kind == YAMLX_LIST && !field->node->members.count)
        policy_field_refuse(field, "is empty; list at least one, like [%s]", example);
    return count_items(field, example);
}

bool policy_field_unique(const struct policy_field *field, json_t *seen, const char *what,
                         const char *name)
{
    if (!name)
        return false;

    const json_t *first = json_object_get(seen, name);
    if (first)
        return policy_field_refuse(field,
                                   "duplicate %s \"%s\", first on line %d; remove or change one",
                                   what, name, (int)json_integer_value(first));
    json_object_set_new(seen, name, json_integer(field->line));
    return true;
}
