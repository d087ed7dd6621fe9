#include "slurm/stream.h"

#include "base/json.h"
#include "base/json_lexer.h"
#include "base/text.h"
#include "http/buffer.h"

#include <stdlib.h>

#define MOST_KEPT_BYTES ((size_t)16 << 20)

enum depth { OUTSIDE, IN_ANSWER, IN_LIST, IN_ITEM };

struct slurm_stream {
    const char *list;
    json_t *wanted; /* as a set */
    slurm_stream_handler *on_item;
    void *context;

    struct http_buffer answer, item; /* the members that are kept of each */
    struct json_lexer lexer;
    size_t key_at;
    bool expects_key, in_key, keeps;
    bool at_list, in_list, had_list, is_whole, is_broken;
};

struct slurm_stream *slurm_stream_new(const char *list, const char *const *wanted,
                                      slurm_stream_handler *on_item, void *context)
{
    struct slurm_stream *stream = mem_alloc(1, sizeof(*stream));

    *stream = (struct slurm_stream){
        .list = list, .wanted = mem_check(json_object()), .on_item = on_item, .context = context};
    for (; *wanted; wanted++)
        json_object_set_new(stream->wanted, *wanted, json_true());
    return stream;
}

void slurm_stream_free(struct slurm_stream *stream)
{
    if (!stream)
        return;
    json_decref(stream->wanted);
    free(stream->answer.data);
    free(stream->item.data);
    free(stream);
}

static struct http_buffer *kept(struct slurm_stream *stream)
{
    return stream->in_list ? &stream->item : &stream->answer;
}

static void put(struct slurm_stream *stream, const char *data, size_t size)
{
    if (!stream->keeps)
        return;
    http_buffer_add(kept(stream), data, size);
    stream->is_broken |= kept(stream)->size > MOST_KEPT_BYTES;
}

static void judge_key(struct slurm_stream *stream)
{
    struct http_buffer *text = kept(stream);
    char *key = text->data + stream->key_at + 1;
    size_t length = text->size - stream->key_at - 2;

    if (stream->in_list) {
        stream->keeps = json_object_getn(stream->wanted, key, length) != NULL;
    } else {
        AUTO_FREE char *name = mem_strndup(key, length);

        stream->keeps = text_equal(name, "errors");
        stream->at_list = text_equal(name, stream->list);
    }
    if (!stream->keeps)
        text->size = stream->key_at;
    stream->in_key = false;
}

/* Slurm passes on whatever bytes a user gave it, and one job's name must not hide the job. */
static json_t *parse_kept(struct http_buffer *text)
{
    static const size_t flags = JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL;

    text->size -= text->data[text->size - 1] == ',';
    http_buffer_add(text, "}", 1);

    json_t *object = json_loadb(text->data, text->size, flags, NULL);
    AUTO_FREE char *repaired = object ? NULL : text_printable(text->data, text->size);
    return object ?: json_loads(repaired, flags, NULL);
}

/* In these, `depth` is that before the token. */
static void open_bracket(struct slurm_stream *stream, char bracket, int depth)
{
    if (depth == (stream->in_list ? IN_LIST : OUTSIDE)) {
        stream->is_broken |= bracket != '{' || stream->is_whole;
        kept(stream)->size = 0;
        http_buffer_add(kept(stream), "{", 1);
        stream->expects_key = true;
    } else if (depth == IN_ANSWER && stream->at_list && bracket == '[') {
        stream->in_list = stream->had_list = true;
    } else {
        put(stream, &bracket, 1);
    }
}

static void close_bracket(struct slurm_stream *stream, char bracket, int depth, bool among_members)
{
    if (among_members && stream->in_list) {
        json_auto_t *item = parse_kept(&stream->item);

        stream->on_item(stream->context, item);
    }
    if (among_members)
        stream->keeps = stream->expects_key = false;
    put(stream, &bracket, 1);
    stream->in_list &= depth > IN_LIST;
    stream->is_whole = depth == IN_ANSWER;
}

static void read_token(struct slurm_stream *stream, enum json_token_kind kind, const char *at,
                       size_t size, int depth)
{
    bool among_members = depth == (stream->in_list ? IN_ITEM : IN_ANSWER);

    if (stream->lexer.depth > depth) {
        open_bracket(stream, *at, depth);
    } else if (depth == OUTSIDE) {
        stream->is_broken = true;
    } else if (stream->lexer.depth < depth) {
        close_bracket(stream, *at, depth, among_members);
    } else {
        if (kind == JSON_TOKEN_STRING && among_members && stream->expects_key) {
            stream->key_at = kept(stream)->size;
            stream->in_key = stream->keeps = true;
            stream->expects_key = false;
        }
        put(stream, at, size);
        if (stream->in_key && !stream->lexer.in_string)
            judge_key(stream);
        if (kind == JSON_TOKEN_MARK && *at == ',' && among_members) {
            stream->keeps = false;
            stream->expects_key = true;
        }
    }
}

void slurm_stream_feed(struct slurm_stream *stream, const char *data, size_t size)
{
    for (const char *at = data, *next = at; at < data + size && !stream->is_broken; at = next) {
        int depth = stream->lexer.depth;
        enum json_token_kind kind = json_lex(&stream->lexer, &next, data + size);

        if (kind != JSON_TOKEN_SPACE)
            read_token(stream, kind, at, (size_t)(next - at), depth);
    }
}

bool slurm_stream_finish(struct slurm_stream *stream, struct error *error)
{
    if (kept(stream)->size > MOST_KEPT_BYTES)
        return error_set(error, "an item of the answer is larger than the limit of %zu MiB",
                         MOST_KEPT_BYTES >> 20);
    if (stream->is_broken || !stream->is_whole)
        return error_set(error, "the answer is not a whole JSON object");

    json_auto_t *answer = parse_kept(&stream->answer);
    const json_t *first = jsonx_first(answer, "errors");
    if (first)
        return error_set(error, "slurmrestd says: %.200s (%.200s)",
                         jsonx_string(first, "description") ?: "it failed",
                         jsonx_string(first, "error") ?: "no reason given");
    return (answer && stream->had_list) ||
           error_set(error, "the answer has no list of %s", stream->list);
}
