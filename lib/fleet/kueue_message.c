#include "fleet/kueue_message.h"

#include "base/text.h"

#define MOST_BYTES 700
#define MOST_COPIED 3

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789./_-"

/* In a pattern, % matches a name or a number. In the plain words, %1 is the first that matched. */
static const struct clause {
    const char *pattern, *plain;
} clauses[] = {
    {"insufficient unused quota for % in flavor %, % more needed",
     "too little quota of %1 is free (%3 more needed)"},
    {"insufficient quota for % in flavor",
     "it asks for more %1 than its queue could ever be given"},
    {" allows to fit only % out of % pod(s)", "the topology has room for only %1 of its %2 pods"},
    {" allows to fit only % out of % slice(s)",
     "the topology has room for only %1 of its %2 groups of pods"},
    {" doesn't allow to fit", "the topology has no room for it"},
    {" does not contain the requested level", "a flavor has no such topology level"},
    {"no requested topology level", "its flavor has no such topology level"},
    {"no topology domains at level", "its flavor's topology has no nodes"},
    {" TopologyAwareScheduling", "a flavor does not suit the topology that it asks for"},
    {"untolerated taint ", "it does not tolerate a flavor's taint"},
    {" doesn't match node affinity", "its node selector or affinity rules out a flavor"},
    {"resource % unavailable in ClusterQueue", "its queue has no quota for %1"},
    {"Preempted to accommodate", "it was preempted"},
    {"Pending the preemption of", "it waits for preempted work to leave"},
    {"overlapping preemption targets", "it waits for preempted work to leave"},
    {"since the original workload is assigned", "it can grow only on the flavor that it has"},
    {"doesn't match ClusterQueue selector", "its ClusterQueue does not serve this namespace"},
    {"Queue % is inactive", "its queue is not active"},
    {"Queue % is stopped", "its queue is stopped"},
    {"Queue % doesn't exist", "its queue does not exist"},
    {"failed admission checks", "it failed an admission check"},
    {"in PodsReady condition", "it waits for admitted work to become ready"},
};

struct copied {
    const char *text;
    int length;
};

static bool matches(const char *pattern, const char *text, struct copied *copied)
{
    for (; *pattern; pattern++) {
        size_t length = *pattern == '%' ? strspn(text, NAME_LETTERS) : *pattern == *text;

        if (!length)
            return false;
        if (*pattern == '%')
            *copied++ = (struct copied){text, (int)length};
        text += length;
    }
    return true;
}

static const char *restate(struct arena *arena, const struct clause *clause, const char *words)
{
    struct copied copied[MOST_COPIED] = {0};
    const char *text = "", *rest = clause->plain, *mark;

    while (*words && !matches(clause->pattern, words, copied))
        words++;
    if (!*words)
        return NULL;
    for (; (mark = strchr(rest, '%')); rest = mark + 2)
        text = arena_printf(arena, "%s%.*s%.*s", text, (int)(mark - rest), rest,
                            copied[mark[1] - '1'].length, copied[mark[1] - '1'].text);
    return arena_printf(arena, "%s%s", text, rest);
}

const char *kueue_message_restate(struct arena *arena, struct kueue_message message)
{
    const char *words = message.text, *text = NULL;

    if (!words)
        return NULL;
    /* These speak only of its own requests, and of its own namespace's limits. */
    if (message.topics & KUEUE_INVALID_REQUESTS)
        return arena_printf(arena, "%.*s", MOST_BYTES, words);
    for (size_t i = 0; i < COUNT_OF(clauses); i++) {
        const char *plain = restate(arena, &clauses[i], words);

        if (plain)
            text = text ? arena_printf(arena, "%s; %s", text, plain) : plain;
    }
    return text ? arena_printf(arena, "%.*s", MOST_BYTES, text) : NULL;
}

/* The last three are of DRA. Several faults in its templates come as a list. */
static bool speaks_of_requests(const char *text)
{
    static const char *const openings[] = {
        "resources validation failed", "resources didn't satisfy LimitRange", "spec.podSets[",
        "KueueDRAIntegration feature", "Workload uses DRA resources"};

    for (size_t i = 0; i < COUNT_OF(openings); i++)
        if (text_starts_with(text + (*text == '['), openings[i]))
            return true;
    return false;
}

struct kueue_message kueue_message_read(const char *text)
{
    struct kueue_message message = {text, 0};

    if (!text)
        return message;
    message.topics |= speaks_of_requests(text) ? KUEUE_INVALID_REQUESTS : 0;
    message.topics |= strstr(text, " unavailable in ClusterQueue") ? KUEUE_UNDECLARED : 0;
    message.topics |= strcasestr(text, "preempt") ? KUEUE_PREEMPTION : 0;
    message.topics |= strstr(text, "insufficient unused quota") ? KUEUE_QUOTA_IN_USE : 0;
    message.topics |= strstr(text, "topology") ? KUEUE_TOPOLOGY : 0;
    message.topics |= strstr(text, "no longer fits after") ? KUEUE_CROWDED_OUT : 0;
    return message;
}

const char *kueue_message_next_flavor(struct arena *arena, const char **text)
{
    struct copied copied[MOST_COPIED];

    while (*text && (*text = strstr(*text, "quota for ")))
        if (matches("quota for % in flavor %", (*text)++, copied))
            return arena_printf(arena, "%.*s", copied[1].length, copied[1].text);
    return NULL;
}
