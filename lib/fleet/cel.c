/* It evaluates as it parses, by recursive descent. */
#include "fleet/cel.h"

#include "base/text.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#define MOST_DEPTH 16
#define TEXT_BYTES 128 /* the API server allows an attribute 64 */
#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_" DIGITS

enum type {
    UNKNOWN,
    MISSING, /* a key that is not there, and what comes of using it */
    BOOL,
    NUMBER,
    TEXT,
    DEVICE,
    DOMAINS, /* device.attributes, or with `number` device.capacity */
    FACTS,   /* the same, of the domain in `text` */
};

struct value {
    enum type type;
    quantity_milli number;
    char text[TEXT_BYTES];
};

struct parser {
    const char *rest;
    const struct cel_device *device;
    int depth;
    bool lost; /* in syntax that it does not know */
};

static struct value parse_or(struct parser *parser);

static struct value of_type(enum type type)
{
    return (struct value){.type = type};
}

static struct value of_bool(bool truth)
{
    return (struct value){.type = BOOL, .number = truth};
}

static struct value of_number(quantity_milli number)
{
    return (struct value){.type = NUMBER, .number = number};
}

static struct value of_text(const char *text, size_t length)
{
    struct value value = {.type = length < TEXT_BYTES ? TEXT : UNKNOWN};

    if (value.type == TEXT)
        memcpy(value.text, text, length);
    return value;
}

static struct value give_up(struct parser *parser)
{
    parser->lost = true;
    parser->rest = "";
    return of_type(UNKNOWN);
}

static void skip_space(struct parser *parser)
{
    parser->rest += strspn(parser->rest, " \t\r\n");
}

static bool take(struct parser *parser, const char *token)
{
    size_t length = strlen(token);

    skip_space(parser);
    if (strncmp(parser->rest, token, length) != 0 ||
        (isalpha((unsigned char)*token) && strspn(parser->rest, LETTERS) > length))
        return false;
    parser->rest += length;
    return true;
}

static void expect(struct parser *parser, const char *token)
{
    if (!take(parser, token))
        give_up(parser);
}

static struct value take_span(struct parser *parser, const char *letters)
{
    skip_space(parser);

    const char *start = parser->rest;
    size_t length = strspn(start, letters);
    parser->rest += length;
    return length ? of_text(start, length) : give_up(parser);
}

static struct value parse_until(struct parser *parser, const char *closing)
{
    struct value value = parse_or(parser);

    expect(parser, closing);
    return value;
}

/* What comes of an operation that cannot be done on these. */
static struct value failure(const struct value *a, const struct value *b)
{
    return of_type(a->type == MISSING || b->type == MISSING ? MISSING : UNKNOWN);
}

static struct value find_fact(const struct cel_device *device, const struct value *facts,
                              const char *name)
{
    LIST_EACH(fact, &device->facts) {
        if ((fact->type == CEL_FACT_CAPACITY) != facts->number || !text_equal(fact->name, name) ||
            !text_equal(fact->domain, facts->text))
            continue;
        if (fact->type == CEL_FACT_TEXT)
            return of_text(fact->text, strlen(fact->text));
        if (fact->type == CEL_FACT_BOOL)
            return of_bool(fact->number);
        return fact->type == CEL_FACT_VERSION ? of_type(UNKNOWN) : of_number(fact->number);
    }
    return of_type(MISSING);
}

static struct value member(const struct cel_device *device, const struct value *of,
                           struct value key)
{
    if (key.type != TEXT)
        return failure(of, &key);
    if (of->type == FACTS)
        return find_fact(device, of, key.text);
    if (of->type == DOMAINS) {
        key.type = FACTS;
        key.number = of->number;
        return key;
    }
    if (of->type == DEVICE && text_equal(key.text, "driver"))
        return of_text(device->driver, strlen(device->driver));

    int which = text_index(key.text, (const char *[]){"attributes", "capacity"}, 2);
    return of->type == DEVICE && which >= 0 ? (struct value){.type = DOMAINS, .number = which}
                                            : failure(of, &key);
}

/* No regular expression is compiled, since one can be made to take for ever. */
static struct value matches(const char *text, const char *pattern)
{
    char glob[TEXT_BYTES + 2], *end = glob;

    if (*pattern == '^')
        pattern++;
    else
        *end++ = '*';
    for (; *pattern && !text_equal(pattern, "$"); pattern++)
        if (text_starts_with(pattern, ".*"))
            *end++ = *++pattern;
        else if (strchr(LETTERS " -/.", *pattern))
            *end++ = (char)(*pattern == '.' ? '?' : *pattern);
        else
            return of_type(UNKNOWN);
    if (!*pattern)
        *end++ = '*';
    *end = '\0';
    return of_bool(fnmatch(glob, text, 0) == 0);
}

static struct value call_on_text(const char *method, const char *text, const char *argument)
{
    if (text_equal(method, "startsWith"))
        return of_bool(text_starts_with(text, argument));
    if (text_equal(method, "endsWith"))
        return of_bool(text_ends_with(text, argument));
    if (text_equal(method, "contains"))
        return of_bool(strstr(text, argument));
    return text_equal(method, "matches") ? matches(text, argument) : of_type(UNKNOWN);
}

static struct value call_on_number(const char *method, quantity_milli a, quantity_milli b)
{
    if (text_equal(method, "isGreaterThan"))
        return of_bool(a > b);
    if (text_equal(method, "isLessThan"))
        return of_bool(a < b);
    return text_equal(method, "compareTo") ? of_number(((a > b) - (a < b)) * QUANTITY_UNIT)
                                           : of_type(UNKNOWN);
}

static struct value parse_call(struct parser *parser, struct value self, const char *method)
{
    struct value argument = take(parser, ")") ? of_type(UNKNOWN) : parse_until(parser, ")");

    if (self.type == TEXT && text_equal(method, "lowerAscii")) {
        for (char *letter = self.text; *letter; letter++)
            *letter = (char)tolower((unsigned char)*letter);
        return self;
    }
    if (self.type == TEXT && argument.type == TEXT)
        return call_on_text(method, self.text, argument.text);
    if (self.type == NUMBER && argument.type == NUMBER)
        return call_on_number(method, self.number, argument.number);
    return failure(&self, &argument);
}

static struct value as_quantity(struct value text, int sign)
{
    quantity_milli quantity;

    return text.type == TEXT && quantity_parse(text.text, &quantity, NULL)
               ? of_number(sign * quantity)
               : of_type(UNKNOWN);
}

static struct value presence(struct value value)
{
    return value.type == UNKNOWN ? value : of_bool(value.type != MISSING);
}

static struct value parse_string(struct parser *parser, const char *quote)
{
    const char *start = parser->rest, *end = strstr(start, quote);

    if (!end || memchr(start, '\\', (size_t)(end - start)))
        return give_up(parser);
    parser->rest = end + 1;
    return of_text(start, (size_t)(end - start));
}

static struct value parse_primary(struct parser *parser)
{
    if (take(parser, "("))
        return parse_until(parser, ")");
    if (take(parser, "'"))
        return parse_string(parser, "'");
    if (take(parser, "\""))
        return parse_string(parser, "\"");
    if (take(parser, "-"))
        return as_quantity(take_span(parser, DIGITS), -1);
    if (isdigit((unsigned char)*parser->rest))
        return as_quantity(take_span(parser, DIGITS), +1);

    struct value name = take_span(parser, LETTERS);
    if (take(parser, "(")) {
        struct value argument = parse_until(parser, ")");

        return text_equal(name.text, "has")        ? presence(argument)
               : text_equal(name.text, "quantity") ? as_quantity(argument, +1)
                                                   : of_type(UNKNOWN);
    }
    if (text_equal(name.text, "true") || text_equal(name.text, "false"))
        return of_bool(*name.text == 't');
    return of_type(text_equal(name.text, "device") ? DEVICE : UNKNOWN);
}

static struct value parse_members(struct parser *parser)
{
    struct value value = parse_primary(parser);

    for (;;) {
        if (take(parser, "[")) {
            value = member(parser->device, &value, parse_until(parser, "]"));
        } else if (take(parser, ".")) {
            struct value name = take_span(parser, LETTERS);

            value = take(parser, "(") ? parse_call(parser, value, name.text)
                                      : member(parser->device, &value, name);
        } else {
            return value;
        }
    }
}

static struct value parse_not(struct parser *parser)
{
    bool negated = false;

    while (take(parser, "!"))
        negated = !negated;

    struct value value = parse_members(parser);
    if (!negated)
        return value;
    return value.type == BOOL ? of_bool(!value.number) : failure(&value, &value);
}

/* `relation` holds the signs for which it is true, as "<=" does. */
static struct value compare(const struct value *a, const char *relation, const struct value *b)
{
    if (a->type != b->type || a->type < BOOL || a->type > TEXT)
        return failure(a, b);

    quantity_milli order = a->type == TEXT ? strcmp(a->text, b->text) : a->number - b->number;
    return of_bool(text_equal(relation, "!=")
                       ? order != 0
                       : !!strchr(relation, "<=>"[1 + (order > 0) - (order < 0)]));
}

/* As in CEL, one side that is `decisive` settles it, whatever went wrong on the other. */
static struct value combine(struct value a, struct value b, bool decisive)
{
    if ((a.type == BOOL && a.number == decisive) || (b.type == BOOL && b.number == decisive))
        return of_bool(decisive);
    if (a.type == BOOL && b.type == BOOL)
        return a;
    return a.type == UNKNOWN || b.type == UNKNOWN ? of_type(UNKNOWN) : failure(&a, &b);
}

static struct value parse_in(struct parser *parser, const struct value *item)
{
    struct value found = of_bool(false);

    if (!take(parser, "[")) {
        struct value map = parse_not(parser);

        return map.type == FACTS ? presence(member(parser->device, &map, *item)) : of_type(UNKNOWN);
    }
    do {
        struct value each = parse_or(parser);

        found = combine(found, compare(item, "==", &each), true);
    } while (take(parser, ","));
    expect(parser, "]");
    return found;
}

static struct value parse_relation(struct parser *parser)
{
    static const char *const relations[] = {"==", "!=", "<=", ">=", "<", ">"};
    struct value left = parse_not(parser);

    for (size_t i = 0; i < COUNT_OF(relations); i++)
        if (take(parser, relations[i])) {
            struct value right = parse_not(parser);

            return compare(&left, relations[i], &right);
        }
    return take(parser, "in") ? parse_in(parser, &left) : left;
}

static struct value parse_and(struct parser *parser)
{
    struct value value = parse_relation(parser);

    while (take(parser, "&&"))
        value = combine(value, parse_relation(parser), false);
    return value;
}

static struct value parse_or(struct parser *parser)
{
    if (parser->depth == MOST_DEPTH)
        return give_up(parser);
    parser->depth++;

    struct value value = parse_and(parser);
    while (take(parser, "||"))
        value = combine(value, parse_and(parser), true);
    parser->depth--;
    return value;
}

enum cel_answer cel_selects(const char *expression, const struct cel_device *device)
{
    struct parser parser = {.rest = expression, .device = device};
    struct value value = parse_or(&parser);

    if (parser.lost || *parser.rest || (value.type != BOOL && value.type != MISSING))
        return CEL_UNKNOWN;
    return value.type == BOOL && value.number ? CEL_YES : CEL_NO;
}
