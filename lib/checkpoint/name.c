#include "checkpoint/name.h"

#include "base/compare.h"
#include "base/hash.h"
#include "base/memory.h"
#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define SEPARATORS "-_=. "
#define MAX_DIGITS 18 /* always fits 64 bits */
#define MAX_WORD_BYTES 15
#define SHARD_JOINT "-of-"
#define SPARES " prev previous old bak backup tmp temp "

/* What a number is. The first two are also places among a name's counters. */
enum role { EPOCH, STEP, SAVE, BARE, MEASURE, FIXED };

struct meaning {
    unsigned value;
    const char *words;
};

static const struct meaning roles[] = {
    {EPOCH, " epoch epochs ep "},
    {STEP, " step steps globalstep iter iters iteration it update updates ba "},
    {SAVE, " checkpoint ckpt "},
    {MEASURE, " loss acc accuracy score val metric reward ppl lr "},
    {FIXED, " seed run fold trial version v rank shard part size of tp pp states "},
};

static const struct meaning states[] = {
    {CHECKPOINT_WEIGHTS, " model models weights net params "},
    {CHECKPOINT_OPTIMIZER, " optimizer optimizers optimiser optim "},
    {CHECKPOINT_PROGRESS,
     " scheduler rng random scaler sampler dataloader state states ema extra custom "},
    {CHECKPOINT_SAVE, " checkpoint checkpoints ckpt ckpts best last latest final "},
    {CHECKPOINT_OUTPUT, " predictions prediction preds pred logits samples sample images metrics "
                        "features cache data dataset datasets "},
    {CHECKPOINT_SHARE, " rank shard part "},
};

static const struct meaning labels[] = {
    {1, " best "}, {2, " last "}, {4, " latest "}, {8, " final "}, {16, SPARES}};

static const struct meaning copies[] = {{1, " best ema" SPARES}};

static size_t count_letters(const char *text)
{
    size_t length = 0;

    while (isalpha((unsigned char)text[length]))
        length++;
    return length;
}

static unsigned look_up(const char *letters, const struct meaning *meanings, size_t count,
                        unsigned otherwise)
{
    size_t length = count_letters(letters);
    char word[MAX_WORD_BYTES + 3] = " ";

    if (!length || length > MAX_WORD_BYTES)
        return otherwise;
    for (size_t i = 0; i < length; i++)
        word[i + 1] = (char)tolower((unsigned char)letters[i]);
    word[length + 1] = ' ';
    for (size_t i = 0; i < count; i++)
        if (strstr(meanings[i].words, word))
            return meanings[i].value;
    return otherwise;
}

static unsigned look_up_all(const char *name, const struct meaning *meanings, size_t count)
{
    unsigned flags = 0;

    for (; *name; name += count_letters(name) ?: 1)
        flags |= look_up(name, meanings, count, 0);
    return flags;
}

/* Past its fraction and its exponent. */
static const char *end_of_real(const char *number)
{
    const char *end = number + strspn(number, DIGITS);

    if (end[0] == '.' && isdigit((unsigned char)end[1]))
        end += 1 + strspn(end + 1, DIGITS);
    if (end[0] == 'e' && end[1] == '-' && isdigit((unsigned char)end[2]))
        end += 2 + strspn(end + 2, DIGITS);
    return end;
}

static enum role role_of(const char *name, const char *number)
{
    const char *end = number + strspn(number, DIGITS), *word = number;

    while (word > name && strchr(SEPARATORS, word[-1]))
        word--;
    bool glued = word == number && word > name && isalpha((unsigned char)word[-1]);
    while (word > name && isalpha((unsigned char)word[-1]))
        word--;

    enum role role = look_up(word, roles, COUNT_OF(roles), BARE);
    /* The "ba" of "0676ba61" is no word. */
    if (word > name && isdigit((unsigned char)word[-1]) && count_letters(word) == 2)
        role = BARE;
    if (end - number > MAX_DIGITS || text_starts_with(end, SHARD_JOINT))
        return FIXED;
    if (role != BARE)
        return role;
    if (end_of_real(number) != end)
        return MEASURE;
    if (isalpha((unsigned char)*end)) { /* "500steps", or "7b" */
        role = look_up(end, roles, COUNT_OF(roles), BARE);
        return role <= STEP && count_letters(end) > 2 ? role : FIXED;
    }
    return !glued || look_up(word, states, COUNT_OF(states), 0) & CHECKPOINT_FULL ? BARE : FIXED;
}

static const char *next_number(const char *number, enum role role)
{
    return role == MEASURE ? end_of_real(number) : number + strspn(number, DIGITS);
}

/* A bare number before a named counter is a date or a model's size, and one beside a step is a
 * rank. */
static const char *find_bare_counters(const char *name)
{
    const char *from = name;
    enum role role;

    for (const char *number = name; (number = strpbrk(number, DIGITS));
         number = next_number(number, role)) {
        role = role_of(name, number);
        if (role == STEP)
            return strchr(name, '\0');
        if (role < BARE && from == name)
            from = number;
    }
    return from;
}

struct checkpoint_name checkpoint_name_read(const char *name)
{
    static const int weights[] = {[BARE] = 1, [EPOCH] = 2, [SAVE] = 3, [STEP] = 4};
    struct checkpoint_name read = {.label = (int)look_up_all(name, labels, COUNT_OF(labels)),
                                   .step = CHECKPOINT_NO_STEP,
                                   .pattern = HASH_START};
    const char *bare_from = find_bare_counters(name);
    size_t others = SAVE;
    int best = 0;

    memset(read.counters, 0xff, sizeof(read.counters));
    for (const char *at = name, *end; *at; at = end) {
        enum role role = isdigit((unsigned char)*at) ? role_of(name, at) : FIXED;

        end = isdigit((unsigned char)*at) ? next_number(at, role) : at + 1;
        if (role == FIXED || (role == BARE && at < bare_from)) {
            if (!strchr(SEPARATORS, *at))
                read.pattern = hash_bytes(read.pattern, at, (size_t)(end - at));
            continue;
        }
        read.pattern = hash_bytes(read.pattern, "/", 1);
        if (role == MEASURE)
            continue;

        int64_t value = strtoll(at, NULL, 10);
        if (role < SAVE || others < CHECKPOINT_COUNTERS)
            read.counters[role < SAVE ? role : others++] = value;
        if (weights[role] >= best) {
            best = weights[role];
            read.step = value;
        }
    }
    if (best || read.label)
        read.certainty = best > weights[BARE] ? CHECKPOINT_SURE : CHECKPOINT_LIKELY;
    return read;
}

int checkpoint_name_compare_counters(const struct checkpoint_name *a,
                                     const struct checkpoint_name *b)
{
    for (size_t i = 0; i < CHECKPOINT_COUNTERS; i++)
        ORDER_BY(a->counters[i], b->counters[i]);
    return 0;
}

unsigned checkpoint_name_state(const char *name)
{
    return look_up_all(name, states, COUNT_OF(states));
}

unsigned checkpoint_name_tensor_state(const char *name)
{
    const char *dot = strrchr(name, '.'), *last = dot ? dot + 1 : name;

    if (strstr(name, "param_groups") || strstr(name, "exp_avg") ||
        (dot && text_starts_with(name, "optim")))
        return CHECKPOINT_OPTIMIZER;
    return text_equal(last, "weight") || text_equal(last, "bias") ? CHECKPOINT_WEIGHTS : 0;
}

bool checkpoint_name_is_copy(const char *name)
{
    return look_up_all(name, copies, COUNT_OF(copies));
}

bool checkpoint_name_is_output(const char *name)
{
    return !name[count_letters(name)] && checkpoint_name_state(name) == CHECKPOINT_OUTPUT;
}

bool checkpoint_name_is_temporary(const char *name)
{
    return (name[0] == '.' && !text_equal(name, ".metadata")) || text_starts_with(name, "tmp") ||
           text_ends_with(name, "tmp") || strstr(name, ".tmp") ||
           text_ends_with(name, ".partial") || strstr(name, CHECKPOINT_ORBAX_DRAFT);
}

char *checkpoint_name_beside(const char *path, const char *other)
{
    return mem_printf("%.*s%s", (int)(basename(path) - path), path, other);
}

char *checkpoint_name_next_shard(const char *name)
{
    const char *joint = strstr(name, SHARD_JOINT), *number = joint;

    if (!joint)
        return NULL;
    while (number > name && isdigit((unsigned char)number[-1]))
        number--;

    int width = (int)(joint - number);
    long long total = strtoll(joint + strlen(SHARD_JOINT), NULL, 10);
    if (width == 0 || total <= 0)
        return NULL;
    return mem_printf("%.*s%0*lld%s", (int)(number - name), name, width,
                      strtoll(number, NULL, 10) % total + 1, joint);
}
