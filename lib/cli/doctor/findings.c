#include "cli/doctor/findings.h"

/* A line of text names no more objects. */
#define MOST_NAMED 20

static const char *const severity_names[] = {
    [CLI_PROBLEM] = "Problem", [CLI_WARNING] = "Warning", [CLI_NOTE] = "Note"};

/* Findings that differ only in their objects. */
struct group {
    struct cli_finding like; /* the first; it keeps its cohort only if all are in that one */
    LIST(const struct cli_finding *) members;
};
typedef LIST(struct group) groups;

static groups group_findings(const struct cli_doctor *doctor)
{
    struct arena *arena = &doctor->session->arena;
    json_auto_t *places = json_object(), *seen = json_object();
    groups all = {0};

    LIST_EACH(finding, &doctor->findings) {
        AUTO_FREE char *likeness =
            mem_printf("%d %d %s\n%s\n%s", finding->severity, finding->patch != NULL,
                       finding->check, finding->message, finding->remedy ?: "");
        AUTO_FREE char *whole = mem_printf("%s\n%s", finding->subject, likeness);
        const json_t *known = json_object_get(places, likeness);
        size_t place = known ? (size_t)json_integer_value(known) : all.count;
        struct group *group =
            place < all.count ? &all.items[place] : ARENA_ADD(arena, &all, {.like = *finding});

        json_object_set_new_nocheck(places, likeness, json_integer((json_int_t)place));
        if (!text_equal(group->like.cohort, finding->cohort))
            group->like.cohort = NULL;
        /* A namespace can have queues in two cohorts, and its patch would fail the second time. */
        if (!json_object_get(seen, whole))
            ARENA_ADD(arena, &group->members, finding);
        json_object_set_new_nocheck(seen, whole, json_true());
    }
    return all;
}

static size_t count(const groups *all, enum cli_severity severity)
{
    size_t total = 0;

    LIST_EACH(group, all)
        total += group->like.severity == severity;
    return total;
}

static const char *subjects_of(struct arena *arena, const struct group *group)
{
    const char *text = group->like.subject;

    for (size_t i = 1; i < group->members.count && i < MOST_NAMED; i++)
        text = arena_printf(arena, "%s, %s", text, group->members.items[i]->subject);
    if (group->members.count > MOST_NAMED)
        text = arena_printf(arena, "%s and %zu more, which -o json lists", text,
                            group->members.count - MOST_NAMED);
    return text;
}

static void print_group(struct arena *arena, const char *prefix, const struct group *group)
{
    const struct cli_finding *like = &group->like;

    text_line(stdout, "%s%s %s: %s", prefix, severity_names[like->severity], like->check,
              subjects_of(arena, group));
    text_line(stdout, "%s  %s", prefix, like->message);
    if (like->remedy)
        text_line(stdout, "%s  Remedy: %s", prefix, like->remedy);
}

static void print_text(struct arena *arena, const groups *all)
{
    size_t patched = 0;

    for (enum cli_severity severity = CLI_PROBLEM; severity <= CLI_NOTE; severity++)
        LIST_EACH(group, all)
            if (group->like.severity == severity) {
                print_group(arena, "", group);
                putchar('\n');
                patched += group->like.patch != NULL;
            }
    printf("%s, %s.", cli_counted(arena, count(all, CLI_PROBLEM), "problem"),
           cli_counted(arena, count(all, CLI_WARNING), "warning"));
    if (patched)
        printf(" With --patches, this prints the commands that fix %zu.", patched);
    putchar('\n');
}

static json_t *describe(const struct group *group)
{
    static const char queue[] = "clusterqueue/";
    const struct cli_finding *like = &group->like;
    json_t *objects = json_array(), *queues = json_array();
    AUTO_FREE char *patch = NULL;
    size_t size;
    FILE *script = mem_check(open_memstream(&patch, &size));

    LIST_EACH(member, &group->members) {
        json_array_append_new(objects, jsonx_text((*member)->subject));
        if (text_starts_with((*member)->subject, queue))
            json_array_append_new(queues, jsonx_text((*member)->subject + strlen(queue)));
        if (like->patch)
            fprintf(script, "%s%s", member == group->members.items ? "" : " &&\n",
                    (*member)->patch);
    }
    fclose(script);
    return json_pack("{s:s, s:s, s:s*, s:o, s:o, s:o, s:o, s:o*, s:o*}", "severity",
                     severity_names[like->severity], "check", like->check, "cohort", like->cohort,
                     "object", jsonx_text(like->subject), "objects", objects, "queues", queues,
                     "message", jsonx_text(like->message), "remedy", jsonx_text(like->remedy),
                     "patch", jsonx_text(like->patch ? patch : NULL));
}

static void print_data(enum cli_format format, const groups *all)
{
    json_t *findings = json_array(), *patches = json_array();

    LIST_EACH(group, all)
        json_array_append_new(findings, describe(group));
    for (enum cli_step step = 0; step < CLI_STEPS; step++)
        LIST_EACH(group, all)
            if (group->like.patch && group->like.step == step)
                LIST_EACH(member, &group->members)
                    json_array_append_new(patches, jsonx_text((*member)->patch));

    json_auto_t *answer =
        json_pack("{s:I, s:o, s:o}", "problems", (json_int_t)count(all, CLI_PROBLEM), "findings",
                  findings, "patches", patches);
    cli_print_data(format, answer);
}

size_t cli_print_findings(const struct cli_doctor *doctor)
{
    struct cli_session *session = doctor->session;
    groups all = group_findings(doctor);

    if (session->options.format == CLI_TEXT)
        print_text(&session->arena, &all);
    else
        print_data(session->options.format, &all);
    return count(&all, CLI_PROBLEM);
}

/* What the script does not fix goes to standard error, where it is seen even if the script is piped
 * to a shell. */
size_t cli_print_script(const struct cli_doctor *doctor)
{
    struct arena *arena = &doctor->session->arena;
    groups all = group_findings(doctor);
    size_t unfixed = 0;

    puts("#!/bin/sh\n# Apply these in this order, and stop if one fails.\nset -e");
    for (enum cli_step step = 0; step < CLI_STEPS; step++)
        LIST_EACH(group, &all)
            if (group->like.patch && group->like.step == step) {
                putchar('\n');
                print_group(arena, "# ", group);
                LIST_EACH(member, &group->members)
                    puts((*member)->patch);
            }
    fflush(stdout);
    LIST_EACH(group, &all)
        if (!group->like.patch && group->like.severity != CLI_NOTE) {
            text_line(stderr, "%s %s has no patch: %s: %s", severity_names[group->like.severity],
                      group->like.check, subjects_of(arena, group), group->like.message);
            unfixed += group->like.severity == CLI_PROBLEM;
        }
    if (doctor->unready)
        text_line(stderr, "No queue is patched while %s: it could then admit nothing.",
                  doctor->unready);
    return unfixed;
}
