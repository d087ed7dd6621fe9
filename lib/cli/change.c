#include "cli/change.h"

#include "control/encode.h"
#include "fleet/decode.h"

#include <ctype.h>

#define MOST_TRIES 8

struct cli_journal cli_journal_open(struct cli_session *session)
{
    return (struct cli_journal){session, json_array(), json_array(), json_array()};
}

void cli_journal_clear(struct cli_journal *journal)
{
    json_decref(journal->changes);
    json_decref(journal->left);
    json_decref(journal->notes);
}

enum cli_status cli_journal_close(struct cli_journal *journal)
{
    json_auto_t *result = json_pack("{s:O, s:O, s:O}", "changes", journal->changes, "left",
                                    journal->left, "notes", journal->notes);

    if (journal->session->options.format != CLI_TEXT)
        cli_print_data(journal->session->options.format, result);
    return json_array_size(journal->left) ? CLI_REFUSED : CLI_OK;
}

/* Takes `entry`. */
static void add(struct cli_journal *journal, json_t *entries, json_t *entry, const char *line)
{
    json_array_append_new(entries, entry);
    if (journal->session->options.format != CLI_TEXT)
        return;
    text_line(stdout, "%s", line);
    fflush(stdout);
}

static json_t *entry_on(const char *subject, const char *message)
{
    return json_pack("{s:o, s:o}", "object", jsonx_text(subject), "message", jsonx_text(message));
}

void cli_changed(struct cli_journal *journal, const char *subject, const char *what)
{
    add(journal, journal->changes, entry_on(subject, what),
        CLI_SAY(journal->session, "%s: %s", subject, what));
}

void cli_left(struct cli_journal *journal, const char *subject, const char *why)
{
    add(journal, journal->left, entry_on(subject, why),
        CLI_SAY(journal->session, "%s: NOT DONE: %s", subject, why));
}

void cli_note(struct cli_journal *journal, const char *format, ...)
{
    AUTO_FREE char *note = MEM_FORMAT(format);

    add(journal, journal->notes, jsonx_text(note), CLI_SAY(journal->session, "Note: %s", note));
}

const char *cli_subject_named(struct cli_session *session, const char *kind, const char *ns,
                              const char *name)
{
    AUTO_FREE char *lower = mem_strdup(kind);

    for (char *letter = lower; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    return ns ? CLI_SAY(session, "%s/%s/%s", lower, ns, name)
              : CLI_SAY(session, "%s/%s", lower, name);
}

const char *cli_subject(struct cli_session *session, const struct fleet_object *object)
{
    return cli_subject_named(session, control_kinds[object->kind].kube.name, object->ns,
                             object->name);
}

/* KUBE_NOT_FOUND also stands for an object that needs no change. */
static enum kube_outcome try_once(struct cli_session *session, const struct fleet_object *listed,
                                  cli_editor *editor, void *context)
{
    const struct kube_kind *kind = &control_kinds[listed->kind].kube;
    json_auto_t *json = NULL;
    enum kube_outcome outcome = cli_get(session, kind, listed->ns, listed->name, &json);

    if (outcome != KUBE_OK)
        return outcome;

    CLEANUP(fleet_free_at) struct fleet *scratch = fleet_new();
    fleet_observe(scratch, listed->kind, json, time_now());
    struct cli_edit edit = {fleet_find(scratch, listed->kind, listed->ns, listed->name),
                            json,
                            context,
                            {KUBE_MERGE_PATCH, kind, .ns = listed->ns, .name = listed->name}};
    if (!edit.object || !text_equal(edit.object->uid, listed->uid))
        return KUBE_NOT_FOUND;

    editor(&edit);
    json_auto_t *body = (json_t *)edit.request.body;
    if (!body)
        return KUBE_NOT_FOUND;
    outcome = cli_send(session, &edit.request, NULL);
    /* A JSON Patch whose test fails has met a conflict, but is refused like a bad one. */
    return outcome == KUBE_INVALID && edit.request.verb == KUBE_JSON_PATCH ? KUBE_CONFLICT
                                                                           : outcome;
}

enum cli_change cli_change(struct cli_session *session, const struct fleet_object *object,
                           cli_editor *editor, void *context)
{
    for (int tries = 0; tries < MOST_TRIES; tries++) {
        enum kube_outcome outcome = try_once(session, object, editor, context);

        if (outcome == KUBE_OK)
            return CLI_CHANGED;
        if (outcome == KUBE_NOT_FOUND)
            return CLI_UNCHANGED;
        if (outcome != KUBE_CONFLICT)
            break;
    }
    return CLI_FAILED;
}

enum cli_change cli_change_and_tell(struct cli_journal *journal, const struct fleet_object *object,
                                    cli_editor *editor, void *context, const char *what)
{
    struct cli_session *session = journal->session;
    enum cli_change change = cli_change(session, object, editor, context);

    if (change == CLI_CHANGED)
        cli_changed(journal, cli_subject(session, object), what);
    else if (change == CLI_FAILED)
        cli_left(journal, cli_subject(session, object), session->error.text);
    return change;
}

void cli_edit_as_planned(struct cli_edit *edit, struct plan_write write)
{
    write.object = edit->object;
    write.ns = edit->object->ns;
    write.name = edit->object->name;
    control_encode(&write, time_now(), &edit->request);
}

void cli_edit_annotations(struct cli_edit *edit, json_t *annotations)
{
    edit->request.body = json_pack("{s:{s:s, s:o}}", "metadata", "uid", edit->object->uid,
                                   "annotations", annotations);
}
