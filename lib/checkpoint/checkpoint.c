#include "checkpoint/checkpoint.h"

#include "base/json.h"
#include "base/text.h"
#include "checkpoint/format.h"
#include "checkpoint/parts.h"
#include "checkpoint/proof.h"

#define MAX_FALLBACKS 4 /* a job that saves only weights has no proven one, however far back */

void checkpoint_reject(struct checkpoint *checkpoint)
{
    checkpoint->verdict = CHECKPOINT_INVALID;
    checkpoint->proof = CHECKPOINT_PROOF_NONE;
    checkpoint->bytes = 0;
    checkpoint->digest[0] = '\0';
}

struct checkpoint checkpoint_unanswered(const char *path, duration_ms silence)
{
    struct checkpoint result = {.verdict = CHECKPOINT_INVALID, .step = CHECKPOINT_NO_STEP};

    error_set(&result.reason, "%s: no answer for %s; its volume may be hung", path,
              duration_format(silence).text);
    return result;
}

static void verification_clear(struct checkpoint_verification *verification)
{
    LIST_EACH(sum, &verification->sums)
        free(sum->name);
    free(verification->sums.items);
    EVP_MD_CTX_free(verification->hash);
}

static bool check_structure(struct checkpoint_verification *verification)
{
    const struct checkpoint_candidate *candidate = verification->candidate;
    struct checkpoint *result = verification->result;
    unsigned char raw[DIGEST_BYTES];

    EVP_DigestInit(verification->hash, EVP_sha256());
    if (!(candidate->format ? candidate->format->verify : checkpoint_verify_parts)(verification))
        return false;
    EVP_DigestFinal(verification->hash, raw, NULL);
    snprintf(result->digest, sizeof(result->digest), "sha256:%s", digest_format(raw).text);
    return checkpoint_prove(verification);
}

static bool check_content(struct checkpoint_verification *verification, duration_ms until)
{
    struct checkpoint_comparison comparison = checkpoint_compare(
        verification->candidate, verification->sums.items, verification->sums.count, until);

    if (comparison.damaged || (comparison.finished && !verification->lacks_sums))
        verification->result->depth = CHECKPOINT_CONTENT;
    if (!comparison.damaged)
        return true;
    verification->result->reason = comparison.cause;
    return checkpoint_verification_blame(verification, comparison.damaged->name);
}

static const char *format_name(const struct checkpoint_candidate *candidate)
{
    const char *name = checkpoint_torch.name;

    LIST_EACH(file, &candidate->files) {
        const struct checkpoint_kind *kind = checkpoint_kind_of(file->name);

        if (file->is_part && kind && kind->name && kind != &checkpoint_torch)
            name = kind->name;
    }
    return candidate->format ? candidate->format->name : name;
}

struct checkpoint checkpoint_verify(const struct checkpoint_candidate *candidate,
                                    duration_ms content_until)
{
    struct checkpoint result = {
        .verdict = CHECKPOINT_VALID, .step = candidate->step, .position = candidate->position};
    CLEANUP(verification_clear)
    struct checkpoint_verification verification = {
        .candidate = candidate, .result = &result, .hash = mem_check(EVP_MD_CTX_new())};

    snprintf(result.format, sizeof(result.format), "%s", format_name(candidate));
    snprintf(result.path, sizeof(result.path), "%s", candidate->path);
    if (!check_structure(&verification) || !check_content(&verification, content_until))
        checkpoint_reject(&result);
    if (candidate->may_be_anothers)
        result.proof = CHECKPOINT_PROOF_NONE;
    return result;
}

struct checkpoint checkpoint_find(struct checkpoint_listing *listing, duration_ms content_until)
{
    struct checkpoint newest = {.step = CHECKPOINT_NO_STEP, .reason = listing->why_empty};
    size_t damaged = 0;

    checkpoint_listing_sort(listing);
    LIST_EACH(candidate, &listing->candidates) {
        if (candidate->is_ignored)
            continue;

        struct checkpoint result = checkpoint_verify(candidate, content_until);

        if (result.verdict == CHECKPOINT_VALID) {
            if (damaged)
                error_set(&result.reason, "passed over %zu newer: %s", damaged, newest.reason.text);
            return result;
        }
        if (damaged++ == 0)
            newest = result;
    }
    return newest;
}

struct checkpoint checkpoint_find_fallback(const struct checkpoint_listing *listing,
                                           const char *failed, duration_ms content_until)
{
    struct checkpoint found = {.step = CHECKPOINT_NO_STEP};
    bool is_behind = false;
    size_t tried = 0;

    LIST_EACH(candidate, &listing->candidates) {
        if (is_behind && !candidate->is_ignored && !found.proof && tried < MAX_FALLBACKS) {
            struct checkpoint result = checkpoint_verify(candidate, content_until);

            tried += result.verdict == CHECKPOINT_VALID;
            if (result.verdict == CHECKPOINT_VALID && (result.proof || !found.verdict))
                found = result;
        }
        is_behind |= text_equal(candidate->path, failed);
    }
    if (!found.verdict) {
        found.verdict = CHECKPOINT_INVALID;
        snprintf(found.path, sizeof(found.path), "%s", failed);
    }
    error_set(&found.reason, "passed over %.400s: the job fails on it, and it may be unfinished",
              failed);
    return found;
}

static json_t *optional_text(const char *text)
{
    return text[0] ? jsonx_text(text) : NULL;
}

json_t *checkpoint_to_json(const struct checkpoint *checkpoint)
{
    static const char *const verdicts[] = {"Missing", "Invalid", "Valid"};
    static const char *const depths[] = {"Structure", "Content"};
    static const char *const proofs[] = {NULL,    "Manifest", "Marker", "Renamed",
                                         "Shape", "Word",     "Exit",   "Command"};
    const char *depth =
        checkpoint->verdict == CHECKPOINT_MISSING ? NULL : depths[checkpoint->depth];
    json_t *step = checkpoint->step == CHECKPOINT_NO_STEP ? NULL : json_integer(checkpoint->step);
    json_t *bytes =
        checkpoint->verdict == CHECKPOINT_VALID ? json_integer(checkpoint->bytes) : NULL;

    return mem_check(json_pack(
        "{s:s,s:s*,s:s*,s:o*,s:o*,s:o*,s:o*,s:o*,s:o*}", "verdict", verdicts[checkpoint->verdict],
        "depth", depth, "proof", proofs[checkpoint->proof], "step", step, "format",
        optional_text(checkpoint->format), "bytes", bytes, "digest",
        optional_text(checkpoint->digest), "path", optional_text(checkpoint->path), "reason",
        optional_text(checkpoint->reason.text)));
}
