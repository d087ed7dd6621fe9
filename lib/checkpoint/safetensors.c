/* safetensors: the header's length in 8 bytes, a JSON header, and tensors with no gap between them.
 * It has no checksums, so its depth is always Structure. The header is parsed one entry at a time,
 * since a whole tree would take many times its size. */
#include "base/compare.h"
#include "base/json.h"
#include "base/text.h"
#include "checkpoint/kind.h"

#include <endian.h>
#include <inttypes.h>
#include <string.h>

#define LENGTH_BYTES 8
#define MAX_HEADER_BYTES 100000000 /* the format's own limit */
#define MAX_ENTRY_BYTES (64 * 1024)
#define MAX_METADATA_BYTES (4 * 1024 * 1024)
#define MAX_TENSORS 1000000

struct range {
    int64_t begin, end;
};

struct header {
    FILE *file;
    EVP_MD_CTX *hash; /* takes each byte read; may be NULL */
    int64_t left, left_in_entry;
    struct checkpoint_header *found;
    LIST(struct range) ranges;
};

static void header_clear(struct header *header)
{
    free(header->ranges.items);
}

static int next_byte(struct header *header)
{
    int byte = header->left > 0 ? getc(header->file) : EOF;

    if (byte != EOF) {
        header->left--;
        if (header->hash)
            EVP_DigestUpdate(header->hash, &(unsigned char){(unsigned char)byte}, 1);
    }
    return byte;
}

static int next_token(struct header *header)
{
    int byte;

    do
        byte = next_byte(header);
    while (byte == ' ' || byte == '\t' || byte == '\n' || byte == '\r');
    return byte;
}

struct feed {
    struct header *header;
    int first; /* already read, or EOF */
};

/* A byte at a time, so that jansson takes nothing past the end of a string or an object. */
static size_t feed_byte(void *buffer, size_t capacity UNUSED, void *context)
{
    struct feed *feed = context;
    int byte = feed->first != EOF ? feed->first : next_byte(feed->header);

    feed->first = EOF;
    if (byte == EOF || feed->header->left_in_entry-- <= 0)
        return 0;
    *(unsigned char *)buffer = (unsigned char)byte;
    return 1;
}

static json_t *read_value(struct header *header, int first, int64_t max_bytes, struct error *error)
{
    struct feed feed = {header, first};
    json_error_t problem;

    header->left_in_entry = max_bytes;
    json_t *value = json_load_callback(
        feed_byte, &feed, JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL, &problem);
    if (!value && header->left_in_entry < 0)
        error_set(error, "an entry of its header is over the limit of %" PRId64 " bytes",
                  max_bytes);
    else if (!value)
        error_set(error, "its header is not JSON: %s", problem.text);
    return value;
}

static int dtype_bits(const char *dtype)
{
    static const struct {
        const char *name;
        int bits;
    } dtypes[] = {
        {"F4", 4},          {"F6_E2M3", 6}, {"F6_E3M2", 6}, {"BOOL", 8},    {"U8", 8},
        {"I8", 8},          {"F8_E5M2", 8}, {"F8_E4M3", 8}, {"F8_E8M0", 8}, {"F8_E5M2FNUZ", 8},
        {"F8_E4M3FNUZ", 8}, {"I16", 16},    {"U16", 16},    {"F16", 16},    {"BF16", 16},
        {"I32", 32},        {"U32", 32},    {"F32", 32},    {"I64", 64},    {"U64", 64},
        {"F64", 64},        {"C64", 64},
    };

    for (size_t i = 0; i < COUNT_OF(dtypes); i++)
        if (text_equal(dtype, dtypes[i].name))
            return dtypes[i].bits;
    return 0;
}

static bool tensor_bytes(const char *dtype, const json_t *shape, int64_t *bytes,
                         struct error *error)
{
    int64_t bits = dtype_bits(dtype);

    if (!bits)
        return error_set(error, "unknown dtype \"%.32s\"", dtype);
    if (!json_is_array(shape))
        return error_set(error, "its shape is not a list");
    for (size_t i = 0; i < json_array_size(shape); i++) {
        const json_t *extent = json_array_get(shape, i);

        if (!json_is_integer(extent) || json_integer_value(extent) < 0)
            return error_set(error, "its shape is not a list of sizes");
        if (__builtin_mul_overflow(bits, json_integer_value(extent), &bits))
            return error_set(error, "its shape overflows 64 bits");
    }
    *bytes = bits / 8;
    return bits % 8 == 0 || error_set(error, "it does not end on a whole byte");
}

static bool take_tensor(struct header *header, json_t *entry, struct error *error)
{
    const char *dtype;
    json_t *shape;
    json_int_t begin, end;
    int64_t bytes = 0;

    if (json_unpack(entry, "{s:s,s:o,s:[II!]}", "dtype", &dtype, "shape", &shape, "data_offsets",
                    &begin, &end) < 0)
        return error_set(error, "it needs a dtype, a shape and two data_offsets");
    if (!tensor_bytes(dtype, shape, &bytes, error))
        return false;
    if (begin < 0 || end < begin || end - begin != bytes)
        return error_set(error,
                         "its shape needs %" PRId64 " bytes, but its offsets are %lld to %lld",
                         bytes, begin, end);
    if (header->ranges.count == MAX_TENSORS)
        return error_set(error, "it is past the limit of %d tensors in a file", MAX_TENSORS);
    LIST_ADD(&header->ranges, (struct range){begin, end});
    return true;
}

static bool take_metadata(struct header *header, json_t *metadata, struct error *error)
{
    const char *key, *step = jsonx_string(metadata, "step");
    json_t *value;

    if (!json_is_object(metadata))
        return error_set(error, "its __metadata__ is not an object");
    json_object_foreach(metadata, key, value)
        if (!json_is_string(value))
            return error_set(error, "its __metadata__.%.64s is not a string", key);
    if (step && !step[strspn(step, "0123456789")])
        header->found->step = checkpoint_name_read(step).step;
    return true;
}

/* Reads one `"name": value`, and leaves the token after it in `token`. */
static bool read_entry(struct header *header, int *token, struct error *error)
{
    json_auto_t *key = read_value(header, *token, MAX_ENTRY_BYTES, error);
    const char *name = json_string_value(key);

    if (!key)
        return false;
    if (!name || next_token(header) != ':')
        return error_set(error, "its header is not a JSON object");

    bool is_metadata = text_equal(name, "__metadata__");
    json_auto_t *value =
        read_value(header, EOF, is_metadata ? MAX_METADATA_BYTES : MAX_ENTRY_BYTES, error);
    if (!value)
        return false;
    if (is_metadata && json_is_null(value)) {
        /* Only the next byte shows where a bare word ends, so jansson has taken that too. */
        fseeko(header->file, -1, SEEK_CUR);
        header->left++;
    } else if (is_metadata && !take_metadata(header, value, error)) {
        return false;
    } else if (!is_metadata && !take_tensor(header, value, error)) {
        return error_wrap(error, "tensor \"%.100s\"", name);
    }
    header->found->state |= checkpoint_name_tensor_state(name);
    *token = next_token(header);
    return true;
}

static bool read_entries(struct header *header, struct error *error)
{
    if (next_token(header) != '{')
        return error_set(error, "its header is not a JSON object");

    int token = next_token(header);
    if (token != '}' && !read_entry(header, &token, error))
        return false;
    while (token == ',') {
        token = next_token(header);
        if (!read_entry(header, &token, error))
            return false;
    }
    return (token == '}' && next_token(header) == EOF) ||
           error_set(error, "its header is not a JSON object");
}

static int by_offset(const void *left, const void *right)
{
    const struct range *a = left, *b = right;

    ORDER_BY(a->begin, b->begin);
    ORDER_BY(a->end, b->end);
    return 0;
}

static bool check_ranges(struct header *header, int64_t data_bytes, struct error *error)
{
    int64_t end = 0;

    LIST_SORT(&header->ranges, by_offset);
    LIST_EACH(range, &header->ranges) {
        if (range->begin != end)
            return error_set(error, "its tensors %s at offset %" PRId64,
                             range->begin < end ? "overlap" : "leave a gap", end);
        end = range->end;
    }
    if (data_bytes < end)
        return error_set(error, "truncated: it has %" PRId64 " of %" PRId64 " bytes of tensors",
                         data_bytes, end);
    return data_bytes == end ||
           error_set(error, "%" PRId64 " stray bytes follow its last tensor", data_bytes - end);
}

/* Adds what the header says to `found`, even if the file turns out to be damaged. */
static bool check_file(FILE *file, int64_t size, EVP_MD_CTX *hash, struct checkpoint_header *found,
                       struct error *error)
{
    CLEANUP(header_clear) struct header header = {.file = file, .hash = hash, .found = found};
    uint64_t length;

    if (size < LENGTH_BYTES || fread(&length, LENGTH_BYTES, 1, file) != 1)
        return error_set(error, "truncated: it has only %" PRId64 " bytes", size);
    length = le64toh(length);
    if (length > MAX_HEADER_BYTES)
        return error_set(
            error, "not safetensors: it claims a header of %" PRIu64 " bytes, and the limit is %d",
            length, MAX_HEADER_BYTES);
    header.left = (int64_t)length;

    int64_t data_bytes = size - LENGTH_BYTES - header.left;
    if (data_bytes < 0)
        return error_set(error, "truncated: it ends within its header of %" PRIu64 " bytes",
                         length);
    return read_entries(&header, error) && check_ranges(&header, data_bytes, error);
}

bool checkpoint_safetensors_check(FILE *file, int64_t size, struct error *error)
{
    return check_file(file, size, NULL, &(struct checkpoint_header){0}, error);
}

static bool claims(const char *file_name)
{
    return text_ends_with(file_name, ".safetensors");
}

static bool read_header(FILE *file, int64_t size, struct checkpoint_header *found)
{
    return check_file(file, size, NULL, found, NULL) || found->state;
}

static bool verify_file(struct checkpoint_verification *verification, const char *name, FILE *file,
                        int64_t size, int64_t *step)
{
    struct checkpoint_header found = {.step = CHECKPOINT_NO_STEP};

    verification->lacks_sums = true;
    if (!check_file(file, size, verification->hash, &found, &verification->result->reason))
        return checkpoint_verification_blame(verification, name);
    if (step && found.step != CHECKPOINT_NO_STEP)
        *step = found.step;
    return true;
}

const struct checkpoint_kind checkpoint_safetensors = {
    .name = "safetensors",
    .state = CHECKPOINT_WEIGHTS,
    .claims = claims,
    .read_header = read_header,
    .verify = verify_file,
};
