#include "cli/inject/print.h"

#include "base/text.h"

#include <ctype.h>

#define SAFE "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./+-"

static bool reads_as_string(const char *text)
{
    return (isalpha((unsigned char)*text) || *text == '/') && !yamlx_is_keyword(text);
}

/* JSON's escapes are YAML's too. YAML would fold these three line breaks, and refuses DEL and the
 * other C1 controls, all of which JSON leaves as they are. */
static void print_quoted(FILE *out, const char *text)
{
    json_auto_t *value = mem_check(json_string(text));
    AUTO_FREE char *quoted = mem_check(json_dumps(value, JSON_ENCODE_ANY));

    for (const unsigned char *at = (unsigned char *)quoted; *at; at++) {
        if (*at == 0x7f || (at[0] == 0xc2 && at[1] < 0xa0)) {
            at += *at == 0xc2;
            fprintf(out, "\\u%04x", *at);
        } else if (at[0] == 0xe2 && at[1] == 0x80 && (at[2] == 0xa8 || at[2] == 0xa9)) {
            at += 2;
            fputs(*at == 0xa8 ? "\\u2028" : "\\u2029", out);
        } else {
            fputc(*at, out);
        }
    }
}

static void print_scalar(const struct cli_printer *printer, const char *text, bool plain)
{
    bool safe = *text && !text[strspn(text, SAFE)] && !text_equal(text, "-");

    if (safe && (plain || (!printer->json && reads_as_string(text))))
        fputs(text, printer->out);
    else
        print_quoted(printer->out, text);
}

void cli_print_flow(const struct cli_printer *printer, const struct cli_draft *draft, bool keyed)
{
    if (keyed && draft->key) {
        print_scalar(printer, draft->key, false);
        fputs(": ", printer->out);
    }
    if (draft->kind == YAMLX_NULL) {
        fputs("null", printer->out);
    } else if (draft->kind == YAMLX_SCALAR) {
        print_scalar(printer, draft->text, draft->plain);
    } else {
        fputc(draft->kind == YAMLX_MAP ? '{' : '[', printer->out);
        for (size_t i = 0; i < draft->children.count; i++) {
            fputs(i ? ", " : "", printer->out);
            cli_print_flow(printer, draft->children.items[i], true);
        }
        fputc(draft->kind == YAMLX_MAP ? '}' : ']', printer->out);
    }
}

void cli_print_block(const struct cli_printer *printer, const struct cli_draft *draft, int column)
{
    if (!draft->key)
        fputs("- ", printer->out);
    if (!draft->children.count) {
        cli_print_flow(printer, draft, true);
        fputs(printer->newline, printer->out);
        return;
    }
    if (draft->key) {
        print_scalar(printer, draft->key, false);
        fprintf(printer->out, ":%s", printer->newline);
    }
    for (size_t i = 0; i < draft->children.count; i++) {
        fprintf(printer->out, "%*s", i || draft->key ? column + 2 : 0, "");
        cli_print_block(printer, draft->children.items[i], column + 2);
    }
}
