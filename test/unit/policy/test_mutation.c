/* The sanitizers judge crashes and leaks; the assertions judge that every verdict is whole. */
#include "fixture.h"
#include "policy/json.h"
#include "unit.h"

#define TEXTS_PER_ROUND 1000

static const char *const splinters[] = {
    "",   "\n",   "  ",       "- ",      ": ",    "[",  "]",
    "{",  "}",    ",",        "&a ",     "*a",    "\"", "'",
    "#",  "~",    "<<: *a",   "\n---\n", "|",     "? ", "!!str ",
    "\t", "\xff", "\xc3\xa9", "-",       ".",     "0",  "99999999999999999999",
    "[]", "{}",   "\"\\e\"",  "name",    "yield",
};

/* Replaces a few bytes with a splinter of YAML, or with a piece from elsewhere in the policy. */
static char *mutate(const char *text, uint64_t *seed)
{
    size_t length = strlen(text), at = fixture_random(seed, length);
    size_t cut = strnlen(text + at, fixture_random(seed, 12));
    bool copies = fixture_random(seed, 4) == 0;
    const char *piece = copies ? text + fixture_random(seed, length)
                               : splinters[fixture_random(seed, COUNT_OF(splinters))];

    return mem_printf("%.*s%.30s%s", (int)at, text, piece, text + at + cut);
}

static void assert_terms_can_be_read(const struct policy *policy)
{
    for (size_t i = 0; i < policy->classes.count; i++) {
        json_auto_t *terms = policy_class_to_json(policy->classes.items[i]);
        CLEANUP(arena_clear) struct arena arena = {0};
        struct policy_class *class = policy_class_from_json(terms, &arena, NULL);

        ck_assert_ptr_nonnull(class);
    }
}

static bool judge(const char *text)
{
    AUTO_VERDICT struct policy_verdict verdict;
    AUTO_POLICY struct policy *policy = policy_parse(text, strlen(text), &verdict);
    json_auto_t *json = policy_verdict_to_json(&verdict);

    ck_assert(policy_verdict_accepted(&verdict) == (policy != NULL));
    ck_assert_uint_eq(json_array_size(json_object_get(json, "problems")),
                      verdict.problems.kept.count);
    LIST_EACH(problem, &verdict.problems.kept)
        ck_assert_msg(problem->line > 0 && strchr(problem->message, ';'), "no line or remedy: %s",
                      problem->message);
    if (policy)
        assert_terms_can_be_read(policy);
    return policy != NULL;
}

TEST_EACH(a_mangled_policy_gets_a_whole_verdict, 4)
{
    uint64_t seed = (uint64_t)round;
    int accepted = 0;

    for (int i = 0; i < TEXTS_PER_ROUND; i++) {
        AUTO_FREE char *once = mutate(fixture_whole_policy(), &seed);
        AUTO_FREE char *twice = mutate(once, &seed);

        accepted += judge(i % 2 ? once : twice);
    }
    ck_assert_int_gt(accepted, 0);
    ck_assert_int_lt(accepted, TEXTS_PER_ROUND / 2);
}
