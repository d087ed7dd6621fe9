#include "base/glob.h"
#include "base/memory.h"
#include "unit.h"

static const struct {
    const char *pattern, *path;
    bool matches, inside;
} paths[] = {
    {"step-*", "step-10", true, false},
    {"step-*/", "step-10", true, false},
    {"step-*", "run/step-10", false, false},
    {"*.pt", "a.pt.pt", true, false},
    {"*.pt", "a.pth", false, false},
    {"*/last.pt", "run", false, true},
    {"**/last.pt", "last.pt", true, true},
    {"**/last.pt", "a/b/last.pt", true, true},
    {"runs/**/c/*.ckpt", "runs/c/c/a.ckpt", true, true},
    {"runs/**/*.ckpt", "data", false, false},
};

TEST_EACH(one_star_stays_within_a_name_and_two_cross_folders, COUNT_OF(paths))
{
    ck_assert(glob_check(paths[round].pattern, NULL));
    ck_assert_int_eq(glob_matches(paths[round].pattern, paths[round].path), paths[round].matches);
    ck_assert_int_eq(glob_may_match_inside(paths[round].pattern, paths[round].path),
                     paths[round].inside);
}

static const char *const refused[][2] = {
    {"", "empty"},
    {"step-* ", "space"},
    {"/ckpt/step-*", "relative"},
    {"../step-*", "relative"},
    {"**.pt", "a name of its own"},
    {"step-[0-9]", "only * and **"},
};

TEST_EACH(a_pattern_that_could_never_match_is_refused_with_the_cause, COUNT_OF(refused))
{
    struct error error;

    ck_assert(!glob_check(refused[round][0], &error));
    assert_contains(error.text, refused[round][1]);
}
