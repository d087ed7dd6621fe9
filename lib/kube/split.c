#include "kube/split.h"

#include <stdlib.h>

#define MAX_BYTES ((size_t)32 << 20)
#define LIST_ITEM_DEPTH 2

static int item_depth(const struct kube_split *split)
{
    return split->is_list ? LIST_ITEM_DEPTH : 0;
}

/* Both steps return where they stopped. */
static const char *step_inside(struct kube_split *split, const char *at, const char *end)
{
    const char *next = json_lex_until(&split->lexer, at, end, item_depth(split));

    http_buffer_add(&split->item, at, (size_t)(next - at));
    if (split->lexer.depth == item_depth(split)) {
        split->on_item(split->context, (struct kube_span){split->item.data, split->item.size});
        free(http_buffer_take(&split->item));
        split->in_item = false;
    }
    return next;
}

static const char *step_between(struct kube_split *split, const char *at, const char *end)
{
    int before = split->lexer.depth;
    const char *next = at;
    enum json_token_kind kind = json_lex(&split->lexer, &next, end);
    bool among_items = kind == JSON_TOKEN_MARK && before == item_depth(split) &&
                       (split->in_array || !split->is_list);

    split->in_item = among_items && *at == '{';
    if (before == 1 && split->lexer.depth == LIST_ITEM_DEPTH)
        split->in_array = *at == '[';
    if (kind != JSON_TOKEN_SPACE && !(among_items && *at == ','))
        http_buffer_add(split->in_item ? &split->item : &split->rest, at, (size_t)(next - at));
    return next;
}

bool kube_split_feed(struct kube_split *split, const char *data, size_t size)
{
    for (const char *at = data; at < data + size;) {
        at = (split->in_item ? step_inside : step_between)(split, at, data + size);
        if (split->item.size > MAX_BYTES || split->rest.size > MAX_BYTES)
            return false;
    }
    return true;
}

void kube_split_clear(struct kube_split *split)
{
    free(split->rest.data);
    free(split->item.data);
    *split = (struct kube_split){0};
}
