#include "cli/export.h"

#include "archive/quota.h"
#include "archive/reader.h"
#include "archive/walk.h"
#include "cli/quota_record.h"
#include "receipt/home.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

/* Goes with a record of the old file through the reader, and no further. */
#define FROM_OLD_FILE "reclaimd.io/kept"

static const enum fleet_kind kinds[] = {FLEET_START_RECEIPT, FLEET_RECLAIM_RECEIPT};

/* The new file, until it takes the old one's place. */
struct draft {
    const struct cli_export_options *options;
    char *path;
    FILE *file;
    struct archive_reader *reader;
    struct error objection; /* the first, to the old file */
    struct cli_export counts;
    instant_ms began_at;
    bool lacks_quota; /* a record was left out, since an excerpt of it has no seal */
};

static void draft_clear(struct draft *draft)
{
    if (draft->file && draft->path) {
        fclose(draft->file);
        unlink(draft->path);
    }
    free(draft->path);
    archive_reader_free(draft->reader);
}

static bool has_queue(const struct fleet_scope *scope, const char *name)
{
    LIST_EACH(queue, &scope->queues)
        if (text_equal((*queue)->object.name, name))
            return true;
    return false;
}

static bool is_among(const cli_words *words, const char *word)
{
    return !words->count || (word && text_index(word, words->items, words->count) >= 0);
}

static bool matches(const struct cli_export_options *options, const json_t *record)
{
    const char *queue = jsonx_string(record, "spec.clusterQueue");
    const char *account = jsonx_string(record, "spec.account") ?: queue; /* as on an invoice */

    return (!options->scope || has_queue(options->scope, queue) ||
            text_equal(options->scope->name, jsonx_string(record, "spec.cohort"))) &&
           (!options->ns || text_equal(options->ns, receipt_namespace(record))) &&
           (!options->cohort || text_equal(options->cohort, jsonx_string(record, "spec.cohort"))) &&
           is_among(&options->tenants, queue) && is_among(&options->accounts, account) &&
           (!options->sealed_only || archive_seal_of(record));
}

static void write_record(void *context, json_t *record)
{
    struct draft *draft = context;
    bool kept = json_object_del(record, FROM_OLD_FILE) == 0;

    if (!kept && !matches(draft->options, record))
        return;
    json_object_del(jsonx_at(record, "metadata"), "managedFields");
    json_dumpf(record, draft->file, JSON_COMPACT);
    fputc('\n', draft->file);
    if (!archive_is_receipt(record))
        return;
    draft->counts.kept += kept;
    draft->counts.written += !kept;
    draft->counts.open += !kept && archive_is_open(record);
    draft->counts.unsealed += !kept && !archive_seal_of(record);
}

/* The cohort, if the selection is all of one. */
static const char *whole_cohort(const struct cli_export_options *options)
{
    if (options->ns || options->tenants.count || options->accounts.count)
        return NULL;
    return options->scope ? options->scope->name : options->cohort;
}

static void on_quota(void *context, json_t *record)
{
    struct draft *draft = context;
    const char *cohort = whole_cohort(draft->options);

    if (!cohort || json_object_get(record, FROM_OLD_FILE) || jsonx_at(record, "spec.cohort")) {
        write_record(draft, record);
        return;
    }

    json_auto_t *excerpt = archive_quota_excerpt(record, cohort);
    if (!cli_quota_is_priced(excerpt))
        return;
    draft->lacks_quota |= draft->options->sealed_only;
    archive_reader_offer(draft->reader, excerpt); /* so that it is written once */
}

static void warn(void *context, const char *problem)
{
    ((struct draft *)context)->counts.problems++;
    text_line(stderr, "warning: %s", problem);
}

static bool draft_open(struct draft *draft, const char *path, struct error *error)
{
    draft->reader = archive_reader_new(&(struct archive_handlers){
        .on_receipt = write_record, .on_quota = on_quota, .on_problem = warn, .context = draft});
    if (!path) {
        draft->file = stdout;
        return true;
    }
    draft->path = mem_printf("%s.XXXXXX", path);

    int fd = mkstemp(draft->path);
    if (fd < 0)
        return error_errno(error, "cannot write %s", path);
    draft->file = mem_check(fdopen(fd, "w"));
    return true;
}

static void on_old_problem(void *context, const char *problem)
{
    struct draft *draft = context;

    if (!*draft->objection.text)
        error_set(&draft->objection, "something in it is no receipt (%s)", problem);
}

static void on_old_record(void *context, struct archive_place place, json_t *record)
{
    struct draft *draft = context;

    if (*draft->objection.text)
        return;
    if (!archive_is_receipt(record) && archive_kind_of(record) != ARCHIVE_QUOTA_RECORD) {
        error_set(&draft->objection, "line %zu is no receipt", place.line);
    } else if (draft->options->refuses_others && !matches(draft->options, record)) {
        error_set(&draft->objection,
                  "line %zu is not among what you asked for, and may be "
                  "someone else's",
                  place.line);
    } else {
        json_object_set_new(record, FROM_OLD_FILE, json_true());
        archive_reader_offer(draft->reader, record);
    }
}

static bool keep_old(struct draft *draft, const char *path, struct error *error)
{
    struct archive_walk walk = {on_old_record, on_old_problem, .context = draft};
    struct stat about;

    if (lstat(path, &about) < 0)
        return errno == ENOENT || error_errno(error, "cannot read %s", path);
    if (!S_ISREG(about.st_mode))
        return error_set(error, "%s is not a plain file", path);

    AUTO_FILE FILE *old = fopen(path, "re");
    if (!old)
        return error_errno(error, "cannot read %s", path);
    return archive_walk_file(&walk, old, path, error) &&
           (!*draft->objection.text ||
            error_set(error, "%s is not overwritten: %s", path, draft->objection.text));
}

bool cli_export_check(const char *path, struct error *error)
{
    CLEANUP(draft_clear) struct draft draft = {.options = &(struct cli_export_options){0}};

    return draft_open(&draft, path, error) && keep_old(&draft, path, error);
}

/* A report must not take a run that was open then to have gone on for ever. */
static void date_open_receipt(json_t *receipt, instant_ms time)
{
    json_auto_t *date = json_pack("{s:{s:{s:o}}}", "metadata", "annotations",
                                  ARCHIVE_EXPORTED_ANNOTATION, jsonx_instant(time));

    json_object_update_recursive(receipt, date);
}

/* One that is not marked yet must not hide its sealed copy in an archive. */
static void on_listed(void *context, json_t *receipt)
{
    struct draft *draft = context;

    if (archive_is_open(receipt))
        date_open_receipt(receipt, draft->began_at);
    if (matches(draft->options, receipt))
        archive_reader_offer(draft->reader, receipt);
}

/* Without it, an invoice from the file would lack the quota's charges. */
static bool add_priced_quota(struct cli_session *session, struct draft *draft)
{
    json_auto_t *record = cli_quota_record(session, draft->began_at, NULL);

    if (cli_quota_is_priced(record))
        archive_reader_offer(draft->reader, record);
    return record || !cli_quota_is_missed(session);
}

static bool read_sources(struct cli_session *session, struct draft *draft)
{
    const struct cli_export_options *options = draft->options;

    for (size_t i = 0; i < COUNT_OF(kinds) && !options->no_cluster; i++) {
        struct kube_listing listing = {&control_kinds[kinds[i]].kube, options->ns,
                                       .on_object = on_listed, .context = draft};
        enum kube_outcome outcome = cli_list_receipts(session, &listing);

        if (outcome != KUBE_OK && outcome != KUBE_NOT_FOUND)
            return false;
    }
    if (!options->no_cluster && (matches(options, NULL) || whole_cohort(options)) &&
        !add_priced_quota(session, draft))
        return false;
    LIST_EACH(location, &options->archives)
        if (!archive_reader_read(draft->reader, *location, &session->error))
            return false;
    return !draft->lacks_quota ||
           error_set(&session->error,
                     "the quota of cohort %s has a price, and no seal covers one cohort's quota "
                     "alone; leave out --sealed or --cohort",
                     whole_cohort(options));
}

bool cli_export(struct cli_session *session, const struct cli_export_options *options,
                const char *path, struct cli_export *export)
{
    CLEANUP(draft_clear) struct draft draft = {.options = options, .began_at = time_now()};
    struct error *error = &session->error;

    if (!draft_open(&draft, path, error) || !read_sources(session, &draft) ||
        (path && !keep_old(&draft, path, error)))
        return false;
    archive_reader_finish(draft.reader);
    *export = draft.counts;
    if (!path)
        return true;
    if (fflush(draft.file) != 0 || ferror(draft.file) || fsync(fileno(draft.file)) < 0 ||
        rename(draft.path, path) < 0)
        return error_errno(error, "cannot write %s", path);
    fclose(TAKE(draft.file));
    return true;
}
