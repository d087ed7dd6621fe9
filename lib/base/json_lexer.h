/* Cuts JSON into tokens without judging or decoding it, for readers that cannot give jansson the
 * whole text. The text may come in pieces, and a token then comes in pieces too. */
#pragma once

#include <ctype.h>
#include <stdbool.h>

/* All zeroes is the start of a text. */
struct json_lexer {
    int depth;               /* of brackets, after the last token */
    bool in_string, escaped; /* the last piece ended within a string, and after its backslash */
};

enum json_token_kind {
    JSON_TOKEN_SPACE,
    JSON_TOKEN_STRING, /* with its quotes */
    JSON_TOKEN_WORD,   /* such as a number, true or NaN */
    JSON_TOKEN_MARK,   /* any other single byte */
};

static inline bool json_lex_is_word(char c)
{
    return (c >= '0' && c <= '9') || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '-' ||
           c == '+' || c == '.';
}

static inline bool json_lex_is_space(char c)
{
    return c == ' ' || c == '\n' || c == '\r' || c == '\t';
}

static inline int json_lex_nesting(char c)
{
    return (c == '{' || c == '[') - (c == '}' || c == ']');
}

static inline const char *json_lex_string(struct json_lexer *lexer, const char *at, const char *end)
{
    for (at += lexer->escaped; at < end && *at != '"'; at++)
        if (*at == '\\' && ++at == end) {
            lexer->in_string = lexer->escaped = true;
            return end;
        }
    lexer->escaped = false;
    lexer->in_string = at == end;
    return at + (at < end);
}

/* Moves `*at`, which must be before `end`, past one token. Inline, since a list of pods has
 * millions. */
static inline enum json_token_kind json_lex(struct json_lexer *lexer, const char **at,
                                            const char *end)
{
    const char *next = *at + 1;
    char first = **at;

    if (lexer->in_string || first == '"') {
        *at = json_lex_string(lexer, next - lexer->in_string, end);
        return JSON_TOKEN_STRING;
    }

    bool space = json_lex_is_space(first), word = json_lex_is_word(first);
    while (next < end && (space ? json_lex_is_space(*next) : word && json_lex_is_word(*next)))
        next++;
    lexer->depth += json_lex_nesting(first);
    *at = next;
    return space ? JSON_TOKEN_SPACE : word ? JSON_TOKEN_WORD : JSON_TOKEN_MARK;
}

/* Passes over tokens until the depth has fallen to `depth`, or the piece ends. */
static inline const char *json_lex_until(struct json_lexer *lexer, const char *at, const char *end,
                                         int depth)
{
    struct json_lexer own = *lexer; /* stays in registers */

    while (at < end && own.depth > depth)
        if (own.in_string || *at == '"')
            at = json_lex_string(&own, at + !own.in_string, end);
        else
            own.depth += json_lex_nesting(*at++);
    *lexer = own;
    return at;
}
