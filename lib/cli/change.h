/* Changing objects, and telling the operator what was and was not changed. */
#pragma once

#include "cli/session.h"
#include "plan/plan.h"

/* As text, each entry is printed when it is added. */
struct cli_journal {
    struct cli_session *session;
    json_t *changes, *left, *notes;
};

struct cli_journal cli_journal_open(struct cli_session *session);
void cli_journal_clear(struct cli_journal *journal);

/* Prints the result for -o, and returns CLI_REFUSED if anything was left undone. */
enum cli_status cli_journal_close(struct cli_journal *journal);

/* `subject` is such as "cohort/fleet". */
void cli_changed(struct cli_journal *journal, const char *subject, const char *what);
void cli_left(struct cli_journal *journal, const char *subject, const char *why);
void cli_note(struct cli_journal *journal, const char *format, ...) PRINTF(2, 3);

/* "clusterqueue/NAME" or "workload/NAMESPACE/NAME", in the session's arena. */
const char *cli_subject(struct cli_session *session, const struct fleet_object *object);
const char *cli_subject_named(struct cli_session *session, const char *kind, const char *ns,
                              const char *name);

/* An object as it is at this moment, and the request that will change it. */
struct cli_edit {
    const struct fleet_object *object;
    const json_t *json;
    void *context;
    struct kube_request request; /* a merge patch of the object, unless the editor says otherwise */
};

/* Gives the request a body, which is a new reference, or none if nothing is to be done. */
typedef void cli_editor(struct cli_edit *edit);

enum cli_change { CLI_CHANGED, CLI_UNCHANGED, CLI_FAILED };

/* Reads the object again and sends what `editor` makes of it, and starts over if it has changed in
 * between. One that is gone is unchanged. It leaves the session's fleet alone. */
enum cli_change cli_change(struct cli_session *session, const struct fleet_object *object,
                           cli_editor *editor, void *context);

/* The same, with the outcome in the journal: `what` if it changed, and the error if it failed. */
enum cli_change cli_change_and_tell(struct cli_journal *journal, const struct fleet_object *object,
                                    cli_editor *editor, void *context, const char *what);

/* For editors: the request with which the daemon would do this. `write` needs no object. */
void cli_edit_as_planned(struct cli_edit *edit, struct plan_write write);

/* For editors: sets annotations, which it takes, and removes those that are null. */
void cli_edit_annotations(struct cli_edit *edit, json_t *annotations);
