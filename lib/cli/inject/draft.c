#include "cli/inject/draft.h"

#include "base/text.h"

static struct cli_draft *make(struct arena *arena, struct cli_draft draft)
{
    struct cli_draft *made = ARENA_NEW(arena, struct cli_draft, 1);

    *made = draft;
    return made;
}

struct cli_draft *cli_draft_append(struct arena *arena, struct cli_draft *parent, const char *key,
                                   struct cli_draft *child)
{
    child->key = arena_strdup(arena, key);
    ARENA_ADD(arena, &parent->children, child);
    return child;
}

void cli_draft_prepend(struct arena *arena, struct cli_draft *list, struct cli_draft *item)
{
    cli_draft_append(arena, list, NULL, item);
    for (size_t i = list->children.count - 1; i > 0; i--)
        list->children.items[i] = list->children.items[i - 1];
    list->children.items[0] = item;
}

struct cli_draft *cli_draft_read(struct arena *arena, const struct yamlx_member *source)
{
    const struct yamlx_node *node = source->value;
    struct cli_draft *draft = make(
        arena, (struct cli_draft){
                   .kind = node->kind, .text = node->text, .plain = node->plain, .source = source});

    LIST_EACH(member, &node->members)
        cli_draft_append(arena, draft, member->key, cli_draft_read(arena, member));
    return draft;
}

struct cli_draft *cli_draft_new(struct arena *arena, json_t *value)
{
    json_auto_t *owned = mem_check(value);
    struct cli_draft *draft = make(arena, (struct cli_draft){.kind = YAMLX_SCALAR});
    const char *key;
    json_t *each;

    if (json_is_object(owned)) {
        draft->kind = YAMLX_MAP;
        json_object_foreach(owned, key, each)
            cli_draft_append(arena, draft, key, cli_draft_new(arena, json_incref(each)));
    } else if (json_is_array(owned)) {
        draft->kind = YAMLX_LIST;
        for (size_t i = 0; (each = json_array_get(owned, i)); i++)
            cli_draft_append(arena, draft, NULL, cli_draft_new(arena, json_incref(each)));
    } else {
        AUTO_FREE char *spelled = mem_check(json_dumps(owned, JSON_ENCODE_ANY));

        draft->plain = !json_is_string(owned);
        draft->text = arena_strdup(arena, draft->plain ? spelled : json_string_value(owned));
    }
    return draft;
}

struct cli_draft *cli_draft_copy(struct arena *arena, const struct cli_draft *draft)
{
    struct cli_draft *copy = make(
        arena, (struct cli_draft){.kind = draft->kind, .text = draft->text, .plain = draft->plain});

    LIST_EACH(child, &draft->children)
        cli_draft_append(arena, copy, (*child)->key, cli_draft_copy(arena, *child));
    return copy;
}

static struct cli_draft *member(const struct cli_draft *map, const char *key)
{
    CLI_DRAFT_EACH(child, map)
        if (text_equal(child->key, key))
            return child;
    return NULL;
}

struct cli_draft *cli_draft_get(const struct cli_draft *map, const char *key)
{
    struct cli_draft *found = member(map, key);

    return found && found->kind != YAMLX_NULL ? found : NULL;
}

struct cli_draft *cli_draft_at(const struct cli_draft *map, const char *path)
{
    size_t length = strcspn(path, ".");
    AUTO_FREE char *key = mem_strndup(path, length);
    struct cli_draft *found = cli_draft_get(map, key);

    return path[length] ? cli_draft_at(found, path + length + 1) : found;
}

const char *cli_draft_text(const struct cli_draft *map, const char *key)
{
    const struct cli_draft *found = cli_draft_get(map, key);

    return found && found->kind == YAMLX_SCALAR ? found->text : NULL;
}

struct cli_draft *cli_draft_find(const struct cli_draft *list, const char *key, const char *text)
{
    CLI_DRAFT_EACH(item, list)
        if (text_equal(cli_draft_text(item, key), text))
            return item;
    return NULL;
}

struct cli_draft *cli_draft_ensure(struct arena *arena, struct cli_draft *map, const char *key,
                                   enum yamlx_kind kind)
{
    struct cli_draft *found =
        member(map, key) ?: cli_draft_append(arena, map, key, make(arena, (struct cli_draft){0}));

    if (found->kind == YAMLX_NULL)
        found->kind = kind;
    return found;
}

bool cli_draft_is_changed(const struct cli_draft *draft)
{
    LIST_EACH(child, &draft->children)
        if (cli_draft_is_changed(*child))
            return true;
    return !draft->source || draft->source->value->kind != draft->kind;
}

bool cli_draft_equals(const struct cli_draft *draft, const struct yamlx_node *node)
{
    if (!node || node->kind != draft->kind || node->members.count != draft->children.count)
        return false;
    for (size_t i = 0; i < draft->children.count; i++) {
        const struct cli_draft *child = draft->children.items[i];
        const struct yamlx_member *same_place = &node->members.items[i];

        if (!cli_draft_equals(child, text_equal(child->key, same_place->key)
                                         ? same_place->value
                                         : yamlx_get(node, child->key)))
            return false;
    }
    return draft->kind != YAMLX_SCALAR || text_equal(draft->text, node->text);
}
