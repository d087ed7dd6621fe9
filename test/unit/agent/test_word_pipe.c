#include "agent/word_pipe.h"
#include "base/memory.h"
#include "unit.h"

static const struct {
    const char *line;
    struct agent_word word;
} words[] = {
    {"", {AGENT_WORD_NONE, NULL, -1}},
    {"saved", {AGENT_WORD_SAVED, NULL, -1}},
    {"saved  /ckpt/my run/step 7\r", {AGENT_WORD_SAVED, "/ckpt/my run/step 7", -1}},
    {"\xef\xbb\xbf Resumed\t200 ", {AGENT_WORD_RESUMED, NULL, 200}},
    {"resumed", {AGENT_WORD_RESUMED, NULL, -1}},
    {"DONE\r", {AGENT_WORD_DONE, NULL, -1}},
    {"untold", {AGENT_WORD_UNTOLD, NULL, -1}},
    {"unsaved the disk is full", {AGENT_WORD_UNSAVED, "the disk is full", -1}},
    {"hooked", {AGENT_WORD_HOOKED, NULL, -1}},
};

TEST_EACH(a_word_is_read_as_people_type_it, COUNT_OF(words))
{
    AUTO_FREE char *line = mem_strdup(words[round].line);
    struct agent_word word;

    ck_assert(agent_word_parse(line, &word, NULL));
    ck_assert_int_eq(word.kind, words[round].word.kind);
    ck_assert_pstr_eq(word.text, words[round].word.text);
    ck_assert_int_eq(word.step, words[round].word.step);
}

static const char *const others[] = {"save",       "done soon",   "saveddone",
                                     "resumed -1", "resumed 1.5", "resumed 99999999999999999999"};

TEST_EACH(anything_else_is_refused_with_the_choices, COUNT_OF(others))
{
    AUTO_FREE char *line = mem_strdup(others[round]);
    struct agent_word word;
    struct error error;

    ck_assert(!agent_word_parse(line, &word, &error));
    assert_contains(error.text, "is not saved [PATH], resumed [STEP]");
}
