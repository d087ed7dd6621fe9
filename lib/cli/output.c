#include "cli/output.h"

#include "base/json.h"
#include "base/text.h"
#include "base/yaml.h"

#include <ctype.h>
#include <yaml.h>

#define REAL_DIGITS JSON_REAL_PRECISION(15)
#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

/* Whether every YAML reader takes it for a string even without quotes. */
static bool is_plainly_text(const char *text)
{
    return isalpha((unsigned char)*text) && text_has_only(text, ALPHANUMERIC "-_./") &&
           !yamlx_is_keyword(text);
}

static int add_scalar(yaml_document_t *document, const char *text, bool plain)
{
    return yaml_document_add_scalar(document, NULL, (const yaml_char_t *)text, -1,
                                    plain ? YAML_PLAIN_SCALAR_STYLE
                                          : YAML_DOUBLE_QUOTED_SCALAR_STYLE);
}

static int add_node(yaml_document_t *document, const json_t *value)
{
    const char *key, *text = json_string_value(value);
    json_t *member;

    if (json_is_array(value)) {
        int list = yaml_document_add_sequence(document, NULL, YAML_BLOCK_SEQUENCE_STYLE);

        JSON_EACH(item, value)
            yaml_document_append_sequence_item(document, list, add_node(document, item));
        return list;
    }
    if (json_is_object(value)) {
        int map = yaml_document_add_mapping(document, NULL, YAML_BLOCK_MAPPING_STYLE);

        json_object_foreach((json_t *)value, key, member)
            yaml_document_append_mapping_pair(document, map,
                                              add_scalar(document, key, is_plainly_text(key)),
                                              add_node(document, member));
        return map;
    }
    if (text)
        return add_scalar(document, text, is_plainly_text(text));

    AUTO_FREE char *literal = mem_check(json_dumps(value, JSON_ENCODE_ANY | REAL_DIGITS));
    return add_scalar(document, literal, true);
}

/* A failed write shows in the stream's error flag, which cli_main reads. */
static void print_yaml(const json_t *value)
{
    yaml_emitter_t emitter;
    yaml_document_t document;

    yaml_emitter_initialize(&emitter);
    yaml_emitter_set_output_file(&emitter, stdout);
    yaml_emitter_set_width(&emitter, -1);
    yaml_document_initialize(&document, NULL, NULL, NULL, true, true);
    add_node(&document, value);
    yaml_emitter_dump(&emitter, &document);
    yaml_emitter_close(&emitter);
    yaml_emitter_delete(&emitter);
}

void cli_print_data(enum cli_format format, const json_t *value)
{
    if (format == CLI_YAML) {
        print_yaml(value);
        return;
    }
    json_dumpf(value, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII | REAL_DIGITS);
    putchar('\n');
}

void cli_print_field(const char *heading, const char *text)
{
    if (text)
        text_line(stdout, "  %-10s%s", heading, text);
}

void cli_print_lines(const char *prefix, const json_t *lines)
{
    JSON_EACH(line, lines)
        text_line(stdout, "%s%s", prefix, json_string_value(line) ?: "");
}

const char *cli_shell_word(struct arena *arena, const char *text)
{
    if (text_has_only(text, ALPHANUMERIC "-_./:@,"))
        return text;

    char *word = ARENA_NEW(arena, char, 4 * strlen(text) + 3), *end = word;
    *end++ = '\'';
    for (; *text; text++)
        if (*text == '\'')
            end = stpcpy(end, "'\\''");
        else
            *end++ = *text;
    *end = '\'';
    return word;
}

const char *cli_counted(struct arena *arena, size_t count, const char *noun)
{
    return arena_printf(arena, "%zu %s%s", count, noun, count == 1 ? "" : "s");
}
