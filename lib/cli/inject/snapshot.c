#include "cli/inject/snapshot.h"

#include "base/text.h"
#include "cli/inject/check.h"
#include "fleet/names.h"

#define MODE FLEET_SAVE ": snapshot"

/* The container's setting, or else its pod's. */
static const struct cli_draft *setting(const struct cli_draft *spec, const struct cli_draft *job,
                                       const char *key)
{
    return cli_draft_get(cli_draft_get(job, "securityContext"), key)
               ?: cli_draft_get(cli_draft_get(spec, "securityContext"), key);
}

static bool check_user(const struct cli_draft *spec, const struct cli_draft *job,
                       struct error *error)
{
    const struct cli_draft *user = setting(spec, job, "runAsUser");
    const struct cli_draft *non_root = setting(spec, job, "runAsNonRoot");
    const struct cli_draft *fault = user && !text_equal(user->text, "0")             ? user
                                    : non_root && text_equal(non_root->text, "true") ? non_root
                                                                                     : NULL;

    return !fault || error_set(error, "line %d: " MODE " needs the job to run as root; remove %s",
                               fault->source->line, fault->key);
}

static bool check_shape(const struct cli_draft *job, const char *path, enum yamlx_kind kind,
                        struct error *error)
{
    const struct cli_draft *found = cli_draft_at(job, path);

    return !found || found->kind == kind ||
           error_set(error, "line %d: %s must be a %s", found->source->line, path,
                     kind == YAMLX_MAP ? "map" : "list");
}

/* Each is the container's own choice, which is not overridden. */
static bool check_profile(const struct cli_draft *job, const char *key, struct error *error)
{
    const struct cli_draft *profile = cli_draft_get(cli_draft_get(job, "securityContext"), key);

    return !profile || text_equal(cli_draft_text(profile, "type"), "Unconfined") ||
           error_set(error, "line %d: " MODE " cannot work under a %s; remove it",
                     profile->source->line, key);
}

static void add_word(struct arena *arena, struct cli_draft *list, const char *word)
{
    CLI_DRAFT_EACH(each, list)
        if (text_equal(each->text, word))
            return;
    cli_draft_append(arena, list, NULL, cli_draft_new(arena, json_string(word)));
}

bool cli_allow_snapshots(struct cli_injection *injection, const struct cli_inject_target *target,
                         struct cli_draft *job, struct cli_draft *installer, struct error *error)
{
    static const char *const profiles[] = {"seccompProfile", "appArmorProfile"};
    struct arena *arena = &injection->arena;

    if (!check_shape(job, "securityContext", YAMLX_MAP, error) ||
        !check_shape(job, "securityContext.capabilities", YAMLX_MAP, error) ||
        !check_shape(job, "securityContext.capabilities.add", YAMLX_LIST, error) ||
        !check_user(cli_draft_get(target->pod, "spec"), job, error) ||
        !check_profile(job, profiles[0], error) || !check_profile(job, profiles[1], error))
        return false;

    struct cli_draft *context = cli_draft_ensure(arena, job, "securityContext", YAMLX_MAP);
    struct cli_draft *added = cli_draft_ensure(
        arena, cli_draft_ensure(arena, context, "capabilities", YAMLX_MAP), "add", YAMLX_LIST);
    add_word(arena, added, "CHECKPOINT_RESTORE");
    add_word(arena, added, "SYS_PTRACE");
    for (size_t i = 0; i < COUNT_OF(profiles); i++)
        if (!cli_draft_get(context, profiles[i]))
            cli_draft_append(arena, cli_draft_ensure(arena, context, profiles[i], YAMLX_MAP),
                             "type", cli_draft_new(arena, json_string("Unconfined")));
    if (installer)
        add_word(arena, cli_draft_get(installer, "command"), "--save=snapshot");
    cli_inject_warn(
        injection, target->name,
        "for snapshots it runs as root, with CHECKPOINT_RESTORE and SYS_PTRACE and no "
        "seccomp or AppArmor profile. Its namespace must allow that: under Pod Security, "
        "by the label pod-security.kubernetes.io/enforce=privileged");
    if (cli_draft_get(job, "livenessProbe"))
        cli_inject_warn(injection, target->name,
                        "its livenessProbe fails while it is frozen or being restored; allow for "
                        "that, or remove it");
    return true;
}
