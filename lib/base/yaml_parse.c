/* Builds the tree of base/yaml.h from libyaml's events, checking the limits as it goes. */
#include "base/yaml.h"

#include "base/compare.h"
#include "base/text.h"

#include <jansson.h>
#include <string.h>
#include <yaml.h>

/* A node weighs NODE_WEIGHT plus its text, and an alias as much as all that it stands for. */
#define NODE_WEIGHT 8
#define MAX_ALIASED_WEIGHT (2 * YAMLX_MAX_BYTES)

/* libyaml compares each %TAG with all before it, so a megabyte of them would take many seconds. */
#define MAX_DIRECTIVES 100

struct anchor {
    const struct yamlx_node *node; /* NULL until its end is read */
    size_t weight;
    int height;
};

struct builder {
    const char *text;
    size_t size, fed;
    yaml_parser_t parser;
    yaml_event_t event;
    struct yamlx *yaml;
    struct yamlx_problem *problem;
    LIST(struct anchor) anchors;
    json_t *anchor_index; /* name -> position in `anchors` */
    size_t weight, aliased_weight;
    int depth, deepest;
    size_t end; /* of the last event that has text of its own */
};

static void builder_clear(struct builder *builder)
{
    yaml_event_delete(&builder->event);
    yaml_parser_delete(&builder->parser);
    yamlx_free(builder->yaml);
    free(builder->anchors.items);
    json_decref(builder->anchor_index);
}

PRINTF(4, 5)
static bool refuse(struct yamlx_problem *problem, int line, const struct yamlx_path *path,
                   const char *format, ...)
{
    AUTO_FREE char *message = MEM_FORMAT(format);
    AUTO_FREE char *printable = text_printable(message, sizeof(problem->error.text));
    problem->line = line;
    problem->key = yamlx_path_format(path);
    return error_set(&problem->error, "%s", printable);
}

static int line_at(const char *text, size_t offset)
{
    int line = 1;

    for (size_t i = 0; i < offset; i++)
        line += text[i] == '\n';
    return line;
}

static int event_line(const struct builder *builder)
{
    return (int)builder->event.start_mark.line + 1;
}

/* What pasting from a web page or a chat leaves behind, on `line` or the one above. */
static const char *paste_remedy(const struct builder *builder, int line)
{
    static const struct {
        const char *debris, *remedy;
    } remedies[] = {
        {"```", "remove the ``` lines of the Markdown fence"},
        {"\xc2\xa0", "replace the no-break space (U+00A0) here or on the line above with a space"},
        {"// ", "start a comment with #, not //"},
    };
    int current = 1;

    for (size_t at = 0; at < builder->size && current <= line; at++) {
        for (size_t i = 0; current >= line - 1 && i < COUNT_OF(remedies); i++) {
            size_t length = strlen(remedies[i].debris);

            if (length <= builder->size - at &&
                !memcmp(builder->text + at, remedies[i].debris, length))
                return remedies[i].remedy;
        }
        current += builder->text[at] == '\n';
    }
    return NULL;
}

static const char *syntax_remedy(const char *problem)
{
    static const struct {
        const char *symptom, *remedy;
    } remedies[] = {
        {"tab character", "indent with spaces, not tabs"},
        {"cannot start any token", "indent with spaces, not tabs, and quote a value that starts "
                                   "with a symbol"},
        {"mapping values", "check the indentation and the colon on the line above, and quote a "
                           "value that contains \": \""},
        {"expected ':'", "write \"key: value\", with a space after the colon"},
        {"',' or ']'", "close the [ list ], and put commas between its items"},
        {"',' or '}'", "close the { map }, and put commas between its keys"},
        {"end of stream", "close the quotes"},
        {"document indicator", "close the quotes"},
        {"escape", "double the backslash, or use single quotes"},
    };

    for (size_t i = 0; i < COUNT_OF(remedies); i++)
        if (strstr(problem, remedies[i].symptom))
            return remedies[i].remedy;
    return "check the indentation, brackets and quotes";
}

static bool has_too_many_directives(const yaml_parser_t *parser)
{
    return parser->tag_directives.top - parser->tag_directives.start > MAX_DIRECTIVES;
}

/* The only place to stop libyaml in the middle of an event. */
static int feed(void *context, unsigned char *buffer, size_t room, size_t *size)
{
    struct builder *builder = context;

    *size = LESSER(room, builder->size - builder->fed);
    memcpy(buffer, builder->text + builder->fed, *size);
    builder->fed += *size;
    return !has_too_many_directives(&builder->parser);
}

static bool refuse_syntax(struct builder *builder, const struct yamlx_path *path)
{
    const yaml_parser_t *parser = &builder->parser;
    const char *problem = parser->problem ? parser->problem : "out of memory";

    if (has_too_many_directives(parser))
        return refuse(builder->problem, (int)parser->mark.line + 1, NULL,
                      "there are over %d %%TAG directives; remove them", MAX_DIRECTIVES);
    if (parser->error == YAML_READER_ERROR) {
        size_t offset = parser->problem_offset;
        return refuse(builder->problem,
                      line_at(builder->text, offset < builder->size ? offset : builder->size), NULL,
                      "%s; remove the character, or save the file as UTF-8 text", problem);
    }
    int line = (int)parser->problem_mark.line + 1, start = (int)parser->context_mark.line + 1;
    const char *remedy = paste_remedy(builder, line) ?: syntax_remedy(problem);
    if (!parser->context || start == line)
        return refuse(builder->problem, line, path, "not valid YAML: %s; %s", problem, remedy);
    return refuse(builder->problem, line, path, "not valid YAML: %s %s from line %d; %s", problem,
                  parser->context, start, remedy);
}

static bool advance(struct builder *builder, const struct yamlx_path *path)
{
    yaml_event_delete(&builder->event);
    return yaml_parser_parse(&builder->parser, &builder->event) || refuse_syntax(builder, path);
}

static bool reach_depth(struct builder *builder, int depth, const struct yamlx_path *path)
{
    if (depth > builder->deepest)
        builder->deepest = depth;
    return depth <= YAMLX_MAX_DEPTH ||
           refuse(builder->problem, event_line(builder), path,
                  "nested deeper than %d levels; flatten it", YAMLX_MAX_DEPTH);
}

static bool check_tag(struct builder *builder, const char *tag, const struct yamlx_path *path)
{
    static const char *const known[] = {"!",           YAML_STR_TAG,       YAML_INT_TAG,
                                        YAML_BOOL_TAG, YAML_FLOAT_TAG,     YAML_NULL_TAG,
                                        YAML_SEQ_TAG,  YAML_TIMESTAMP_TAG, YAML_MAP_TAG};

    return !tag || text_index(tag, known, COUNT_OF(known)) >= 0 ||
           refuse(builder->problem, event_line(builder), path,
                  "unknown tag \"%.60s\"; remove it, or quote a value that starts with !", tag);
}

static const struct yamlx_node *read_node(struct builder *builder, const struct yamlx_path *path);

static bool read_scalar(struct builder *builder, struct yamlx_node *node,
                        const struct yamlx_path *path)
{
    static const char *const nulls[] = {"", "~", "null", "Null", "NULL"};
    const __typeof__(builder->event.data.scalar) *scalar = &builder->event.data.scalar;
    const char *tag = (const char *)scalar->tag;

    node->text = mem_strdup((const char *)scalar->value);
    node->literal = scalar->style == YAML_LITERAL_SCALAR_STYLE;
    node->plain = scalar->style == YAML_PLAIN_SCALAR_STYLE && !text_equal(tag, YAML_STR_TAG) &&
                  !text_equal(tag, "!");
    bool null = node->plain && text_index(node->text, nulls, COUNT_OF(nulls)) >= 0;
    node->kind = null ? YAMLX_NULL : YAMLX_SCALAR;
    builder->weight += scalar->length;
    return strlen(node->text) == scalar->length ||
           refuse(builder->problem, node->line, path, "contains a NUL character; remove it");
}

static bool read_list(struct builder *builder, struct yamlx_node *list,
                      const struct yamlx_path *path)
{
    list->kind = YAMLX_LIST;
    while (advance(builder, path)) {
        if (builder->event.type == YAML_SEQUENCE_END_EVENT)
            return true;
        struct yamlx_member item = {.line = event_line(builder),
                                    .start = builder->event.start_mark.index};
        item.value = read_node(builder, &(struct yamlx_path){path, NULL, list->members.count});
        if (!item.value)
            return false;
        item.end = builder->end;
        LIST_ADD(&list->members, item);
    }
    return false;
}

/* Adds the keys of `source` that `lines`, the keys so far, lacks. */
static bool merge_map(struct yamlx_node *map, json_t *lines, const struct yamlx_node *source)
{
    if (source->kind != YAMLX_MAP)
        return false;
    for (size_t i = 0; i < source->members.count; i++) {
        const struct yamlx_member *member = &source->members.items[i];

        if (json_object_get(lines, member->key))
            continue;
        json_object_set_new(lines, member->key, json_integer(member->line));
        LIST_ADD(&map->members, *member);
    }
    return true;
}

static bool merge(struct yamlx_node *map, json_t *lines, const struct yamlx_node *source)
{
    if (source->kind != YAMLX_LIST)
        return merge_map(map, lines, source);
    for (size_t i = 0; i < source->members.count; i++)
        if (!merge_map(map, lines, source->members.items[i].value))
            return false;
    return true;
}

static bool read_member(struct builder *builder, struct yamlx_node *map, json_t *lines,
                        struct yamlx_member *merged, const struct yamlx_path *path)
{
    int line = event_line(builder);
    size_t start = builder->event.start_mark.index;
    const struct yamlx_node *key = read_node(builder, path);

    if (!key)
        return false;
    if (!key->text)
        return refuse(
            builder->problem, line, path,
            "a list or map is used as a key; write a name, and fill in any {{ template }}");

    struct yamlx_path here = {path, key->text, 0};
    const json_t *first = json_object_get(lines, key->text);
    if (first)
        return refuse(builder->problem, line, &here,
                      "duplicate key, first on line %d; remove one of the two",
                      (int)json_integer_value(first));
    json_object_set_new(lines, key->text, json_integer(line));

    struct yamlx_member member = {.key = key->text, .line = line, .start = start};
    if (!advance(builder, &here) || !(member.value = read_node(builder, &here)))
        return false;
    member.end = builder->end;
    if (key->plain && text_equal(key->text, "<<"))
        *merged = member;
    else
        LIST_ADD(&map->members, member);
    return true;
}

static bool read_map(struct builder *builder, struct yamlx_node *map, const struct yamlx_path *path)
{
    json_auto_t *lines = mem_check(json_object());
    struct yamlx_member merged = {0};

    map->kind = YAMLX_MAP;
    for (;;) {
        if (!advance(builder, path))
            return false;
        if (builder->event.type == YAML_MAPPING_END_EVENT)
            break;
        if (!read_member(builder, map, lines, &merged, path))
            return false;
    }
    return !merged.value || merge(map, lines, merged.value) ||
           refuse(builder->problem, merged.line, &(struct yamlx_path){path, merged.key, 0},
                  "only maps can be merged; write <<: *name, or <<: [*one, *other]");
}

static bool read_collection(struct builder *builder, struct yamlx_node *node,
                            const struct yamlx_path *path)
{
    bool is_map = builder->event.type == YAML_MAPPING_START_EVENT;

    node->flow = is_map ? builder->event.data.mapping_start.style == YAML_FLOW_MAPPING_STYLE
                        : builder->event.data.sequence_start.style == YAML_FLOW_SEQUENCE_STYLE;
    bool read = reach_depth(builder, ++builder->depth, path) &&
                (is_map ? read_map(builder, node, path) : read_list(builder, node, path));

    builder->depth--;
    return read;
}

static bool check_alias(struct builder *builder, const char *name, const struct anchor *anchor,
                        const struct yamlx_path *path)
{
    int line = event_line(builder);

    if (!anchor)
        return refuse(builder->problem, line, path,
                      "*%.60s names no anchor; put &%.60s before its first use, or quote the value",
                      name, name);
    if (!anchor->node)
        return refuse(builder->problem, line, path,
                      "alias cycle: *%.60s is inside its own anchor; write the value out", name);
    builder->weight += anchor->weight;
    builder->aliased_weight += anchor->weight;
    if (builder->aliased_weight > MAX_ALIASED_WEIGHT)
        return refuse(builder->problem, line, path,
                      "aliases expand to more than 2 MiB; use fewer, and none within another");
    return reach_depth(builder, builder->depth + anchor->height, path);
}

static const struct yamlx_node *read_alias(struct builder *builder, const struct yamlx_path *path)
{
    const char *name = (const char *)builder->event.data.alias.anchor;
    const json_t *index = json_object_get(builder->anchor_index, name);
    const struct anchor *anchor = index ? &builder->anchors.items[json_integer_value(index)] : NULL;

    builder->end = builder->event.end_mark.index;
    return check_alias(builder, name, anchor, path) && anchor ? anchor->node : NULL;
}

static const struct yamlx_node *read_value(struct builder *builder, const yaml_char_t *tag,
                                           const struct yamlx_path *path)
{
    struct yamlx_node *node = *LIST_ADD(&builder->yaml->nodes, mem_alloc(1, sizeof(*node)));
    bool is_scalar = builder->event.type == YAML_SCALAR_EVENT;

    node->line = event_line(builder);
    node->start = builder->event.start_mark.index;
    builder->weight += NODE_WEIGHT;
    bool read = check_tag(builder, (const char *)tag, path) &&
                (is_scalar ? read_scalar : read_collection)(builder, node, path);
    /* A block ends where its last member does, before any comments. */
    if (is_scalar || node->flow)
        builder->end = builder->event.end_mark.index;
    node->end = builder->end;
    return read ? node : NULL;
}

/* Reads a value, and measures it for the aliases to come. */
static const struct yamlx_node *read_anchored(struct builder *builder, const yaml_char_t *name,
                                              const yaml_char_t *tag, const struct yamlx_path *path)
{
    if (!name)
        return read_value(builder, tag, path);

    size_t index = builder->anchors.count, weight_before = builder->weight;
    int deepest_before = builder->deepest;

    LIST_ADD(&builder->anchors, {0});
    json_object_set_new(builder->anchor_index, (const char *)name, json_integer((json_int_t)index));
    builder->deepest = builder->depth;
    const struct yamlx_node *node = read_value(builder, tag, path);
    builder->anchors.items[index] =
        (struct anchor){node, builder->weight - weight_before, builder->deepest - builder->depth};
    if (deepest_before > builder->deepest)
        builder->deepest = deepest_before;
    return node;
}

/* Reads the node that starts at the current event, and stops on its last one. */
static const struct yamlx_node *read_node(struct builder *builder, const struct yamlx_path *path)
{
    const __typeof__(builder->event.data) *data = &builder->event.data;

    switch (builder->event.type) {
    case YAML_ALIAS_EVENT:
        return read_alias(builder, path);
    case YAML_SCALAR_EVENT:
        return read_anchored(builder, data->scalar.anchor, data->scalar.tag, path);
    case YAML_SEQUENCE_START_EVENT:
        return read_anchored(builder, data->sequence_start.anchor, data->sequence_start.tag, path);
    default:
        return read_anchored(builder, data->mapping_start.anchor, data->mapping_start.tag, path);
    }
}

static bool read_documents(struct builder *builder)
{
    while (advance(builder, NULL)) {
        if (builder->event.type == YAML_STREAM_END_EVENT)
            return true;
        if (builder->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        json_object_clear(builder->anchor_index);
        const struct yamlx_node *root = advance(builder, NULL) ? read_node(builder, NULL) : NULL;
        if (!root)
            return false;
        if (root->kind != YAMLX_NULL)
            LIST_ADD(&builder->yaml->documents, root);
    }
    return false;
}

struct yamlx *yamlx_parse(const char *text, size_t size, struct yamlx_problem *problem)
{
    if (size > YAMLX_MAX_BYTES) {
        refuse(problem, line_at(text, YAMLX_MAX_BYTES), NULL,
               "the text passes the limit of 1 MiB here, and has %zu bytes in all; shorten it",
               size);
        return NULL;
    }

    CLEANUP(builder_clear)
    struct builder builder = {
        .text = text,
        .size = size,
        .yaml = mem_alloc(1, sizeof(struct yamlx)),
        .problem = problem,
        .anchor_index = mem_check(json_object()),
    };
    mem_check(yaml_parser_initialize(&builder.parser) ? &builder : NULL);
    yaml_parser_set_input(&builder.parser, feed, &builder);
    return read_documents(&builder) ? TAKE(builder.yaml) : NULL;
}

struct yamlx *yamlx_parse_one(const char *text, size_t size, struct yamlx_problem *problem)
{
    CLEANUP(yamlx_free_at) struct yamlx *yaml = yamlx_parse(text, size, problem);

    if (!yaml || yaml->documents.count == 1)
        return TAKE(yaml);
    if (yaml->documents.count == 0)
        refuse(problem, 1, NULL, "the text is empty; check that it is the right file");
    else
        refuse(problem, yaml->documents.items[1]->line, NULL,
               "a second document starts here; keep only one, or remove the --- above");
    return NULL;
}
