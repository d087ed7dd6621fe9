#include "base/json_lexer.h"
#include "base/memory.h"
#include "unit.h"

#include <string.h>

static const char text[] = "{\"a\\\\\": [-1.5e+3, \"]\\\"{\"],\n\"\":NaN}";
static const char kinds[] = "msssssm mwwwwwwwm ssssssmm ssmwwwm";

TEST_EACH(each_byte_is_in_the_same_kind_of_token_wherever_the_text_is_cut, sizeof(text))
{
    const char *ends[] = {text + round, text + strlen(text)}, *at = text;
    struct json_lexer lexer = {0};
    char seen[sizeof(text)] = "";

    for (size_t i = 0; i < 2; i++)
        for (const char *from = at; at < ends[i]; from = at) {
            char kind = " swm"[json_lex(&lexer, &at, ends[i])];

            memset(seen + (from - text), kind, (size_t)(at - from));
        }
    ck_assert_str_eq(seen, kinds);
    ck_assert_int_eq(lexer.depth, 0);
}

TEST_EACH(a_bracket_in_a_string_ends_no_value_wherever_the_text_is_cut, sizeof(text) - 1)
{
    struct json_lexer lexer = {.depth = 1};
    const char *end = text + strlen(text);
    const char *at = json_lex_until(&lexer, text + 1, text + round, 0);

    ck_assert_ptr_eq(json_lex_until(&lexer, at, end, 0), end);
    ck_assert_int_eq(lexer.depth, 0);
}
