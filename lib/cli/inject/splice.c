#include "cli/inject/splice.h"

#include "base/text.h"
#include "cli/inject/print.h"

struct splicer {
    struct cli_printer printer;
    const char *text; /* after any BOM */
    size_t size;
    size_t copied;        /* so many bytes are in the output */
    LIST(size_t) offsets; /* of each character, and of the end */
    bool at_line_start;   /* of the output */
};

static size_t offset_of(const struct splicer *splicer, size_t position)
{
    return position < splicer->offsets.count ? splicer->offsets.items[position] : splicer->size;
}

static int column_of(const struct splicer *splicer, size_t offset)
{
    size_t start = offset;

    while (start && !strchr("\r\n", splicer->text[start - 1]))
        start--;
    return (int)(offset - start);
}

static void copy_to(struct splicer *splicer, size_t offset)
{
    if (offset <= splicer->copied)
        return;
    fwrite(splicer->text + splicer->copied, 1, offset - splicer->copied, splicer->printer.out);
    splicer->copied = offset;
    splicer->at_line_start = strchr("\r\n", splicer->text[offset - 1]);
}

/* Copies to `offset` and on past the end of that line, so that a comment stays with its value. */
static void finish_line(struct splicer *splicer, size_t offset)
{
    copy_to(splicer, offset);
    if (splicer->at_line_start)
        return;

    const char *end = splicer->text + splicer->copied;
    end += strcspn(end, "\r\n");
    end += *end == '\r';
    end += *end == '\n';
    copy_to(splicer, (size_t)(end - splicer->text));
    if (!splicer->at_line_start)
        fputs(splicer->printer.newline, splicer->printer.out);
    splicer->at_line_start = true;
}

/* Where the key of a member of a block stands, or the dash of an item. */
static size_t block_start(const struct splicer *splicer, const struct yamlx_member *member)
{
    size_t offset = offset_of(splicer, member->start);

    while (!member->key && offset && splicer->text[--offset] != '-')
        continue;
    return offset;
}

/* `next` is the first member after it that was there before, if any. */
static void insert_in_block(struct splicer *splicer, const struct yamlx_node *parent,
                            const struct cli_draft *child, const struct yamlx_member *next)
{
    if (!parent->members.count)
        return;

    int column = column_of(splicer, block_start(splicer, next ?: parent->members.items));
    if (next)
        copy_to(splicer, block_start(splicer, next));
    else
        finish_line(splicer, offset_of(splicer, parent->end));
    fprintf(splicer->printer.out, "%*s", next ? 0 : column, "");
    cli_print_block(&splicer->printer, child, column);
    fprintf(splicer->printer.out, "%*s", next ? column : 0, "");
}

/* With a new line if `neighbour` has one of its own. */
static void print_comma(struct splicer *splicer, const struct yamlx_member *neighbour)
{
    size_t offset = neighbour ? offset_of(splicer, neighbour->start) : 0;
    int column = column_of(splicer, offset);
    const char *line = splicer->text + offset - column;

    if (neighbour && strspn(line, " \t") == (size_t)column)
        fprintf(splicer->printer.out, ",%s%.*s", splicer->printer.newline, column, line);
    else
        fputs(", ", splicer->printer.out);
}

static void insert_in_flow(struct splicer *splicer, const struct yamlx_node *parent,
                           const struct cli_draft *child, const struct yamlx_member *next,
                           bool first)
{
    const struct yamlx_member *last = LIST_LAST(&parent->members);

    copy_to(splicer, offset_of(splicer, next ? next->start : last ? last->end : parent->end - 1));
    if (!next && !first)
        print_comma(splicer, last);
    cli_print_flow(&splicer->printer, child, true);
    if (next)
        print_comma(splicer, next);
}

static void replace_null(struct splicer *splicer, const struct cli_draft *draft)
{
    const struct yamlx_node *null = draft->source->value;

    copy_to(splicer, offset_of(splicer, null->start));
    fputs(null->start == null->end ? " " : "", splicer->printer.out);
    cli_print_flow(&splicer->printer, draft, false);
    splicer->copied = offset_of(splicer, null->end);
}

static const struct yamlx_member *next_old(const struct cli_draft *parent, size_t index)
{
    for (; index < parent->children.count; index++)
        if (parent->children.items[index]->source)
            return parent->children.items[index]->source;
    return NULL;
}

/* An alias or a merged key is left alone, in the hope that its anchor gets the same changes. */
static void splice(struct splicer *splicer, const struct cli_draft *draft)
{
    const struct yamlx_node *node = draft->source->value;

    if (node->kind == YAMLX_NULL && draft->kind != YAMLX_NULL) {
        replace_null(splicer, draft);
        return;
    }
    for (size_t i = 0; i < draft->children.count; i++) {
        const struct cli_draft *child = draft->children.items[i];
        const struct yamlx_member *source = child->source;

        if (!source && node->flow)
            insert_in_flow(splicer, node, child, next_old(draft, i), i == 0);
        else if (!source)
            insert_in_block(splicer, node, child, next_old(draft, i));
        else if (source->start >= node->start && source->value->start >= source->start)
            splice(splicer, child);
    }
}

static void write_in_place(struct splicer *splicer, const struct cli_draft *documents)
{
    for (size_t i = 0; i <= splicer->size; i++)
        if ((splicer->text[i] & 0xc0) != 0x80)
            LIST_ADD(&splicer->offsets, i);
    LIST_EACH(document, &documents->children)
        splice(splicer, *document);
    copy_to(splicer, splicer->size);
    free(splicer->offsets.items);
}

static void write_afresh(const struct cli_printer *printer, const struct cli_draft *documents)
{
    for (size_t i = 0; i < documents->children.count; i++) {
        const struct cli_draft *document = documents->children.items[i];

        fputs(i ? "---\n" : "", printer->out);
        LIST_EACH(child, &document->children)
            cli_print_block(printer, *child, 0);
        if (!document->children.count) {
            cli_print_flow(printer, document, false);
            fputc('\n', printer->out);
        }
    }
}

static bool says_the_same(const struct cli_spliced *result, const struct cli_draft *documents)
{
    struct yamlx_problem problem;
    CLEANUP(yamlx_free_at) struct yamlx *yaml = yamlx_parse(result->text, result->size, &problem);
    bool same = yaml && yaml->documents.count == documents->children.count;

    for (size_t i = 0; same && i < documents->children.count; i++)
        same = cli_draft_equals(documents->children.items[i], yaml->documents.items[i]);
    return same;
}

struct cli_spliced cli_splice(const char *text, size_t size, const struct cli_draft *documents)
{
    struct cli_spliced result = {0};
    size_t bom = text_bom_length(text);
    bool utf16 = strlen(text) < size;
    struct splicer splicer = {.text = text + bom, .size = size - bom};

    if (!utf16) {
        splicer.printer = (struct cli_printer){
            .out = mem_check(open_memstream(&result.text, &result.size)),
            .newline = strstr(text, "\r\n") ? "\r\n" : "\n",
            .json = splicer.text[strspn(splicer.text, " \t\r\n")] == '{',
        };
        fwrite(text, 1, bom, splicer.printer.out);
        write_in_place(&splicer, documents);
        fclose(splicer.printer.out);
        if (says_the_same(&result, documents))
            return result;
        free(result.text);
    }

    FILE *out = mem_check(open_memstream(&result.text, &result.size));
    write_afresh(&(struct cli_printer){.out = out, .newline = "\n"}, documents);
    fclose(out);
    result.afresh = true;
    return result;
}
