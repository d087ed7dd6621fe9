#include "checkpoint/pickle.h"

#include "base/compare.h"
#include "base/list.h"

#include <inttypes.h>

#define MAX_WORD_BYTES 255
#define MAX_HELD 262144 /* of each of the stack, its marks and the memo */
#define TO_MARK (-1)
#define PLACEHOLDER ((struct checkpoint_pickle_value){.count = -1})

enum action {
    UNKNOWN,
    PLAIN,
    NONE,
    BYTES, /* the argument is the length of what follows, as for STRING and LONG */
    STRING,
    LONG,
    UNSIGNED,
    SIGNED,
    GLOBAL,
    MARK,
    PUT,
    MEMOIZE,
    GET,
    SET_ITEMS,
    STOP
};

/* Python's pickletools describes each. An object that is changed in place is not popped. */
static const struct opcode {
    enum action action;
    int argument_bytes, pops, pushes;
} opcodes[256] = {
    [0x80] = {PLAIN, 1, 0, 0},          /* PROTO */
    [0x95] = {PLAIN, 8, 0, 0},          /* FRAME */
    ['.'] = {STOP, 0, 1, 0},            /* STOP */
    ['('] = {MARK, 0, 0, 0},            /* MARK */
    ['0'] = {PLAIN, 0, 1, 0},           /* POP */
    ['1'] = {PLAIN, 0, TO_MARK, 0},     /* POP_MARK */
    ['N'] = {NONE, 0, 0, 1},            /* NONE */
    [0x88] = {PLAIN, 0, 0, 1},          /* NEWTRUE */
    [0x89] = {PLAIN, 0, 0, 1},          /* NEWFALSE */
    ['K'] = {UNSIGNED, 1, 0, 1},        /* BININT1 */
    ['M'] = {UNSIGNED, 2, 0, 1},        /* BININT2 */
    ['J'] = {SIGNED, 4, 0, 1},          /* BININT */
    [0x8a] = {LONG, 1, 0, 1},           /* LONG1 */
    [0x8b] = {BYTES, 4, 0, 1},          /* LONG4 */
    ['G'] = {PLAIN, 8, 0, 1},           /* BINFLOAT */
    [0x8c] = {STRING, 1, 0, 1},         /* SHORT_BINUNICODE */
    ['X'] = {STRING, 4, 0, 1},          /* BINUNICODE */
    [0x8d] = {STRING, 8, 0, 1},         /* BINUNICODE8 */
    ['U'] = {BYTES, 1, 0, 1},           /* SHORT_BINSTRING */
    ['T'] = {BYTES, 4, 0, 1},           /* BINSTRING */
    ['C'] = {BYTES, 1, 0, 1},           /* SHORT_BINBYTES */
    ['B'] = {BYTES, 4, 0, 1},           /* BINBYTES */
    [0x8e] = {BYTES, 8, 0, 1},          /* BINBYTES8 */
    [0x96] = {BYTES, 8, 0, 1},          /* BYTEARRAY8 */
    [')'] = {PLAIN, 0, 0, 1},           /* EMPTY_TUPLE */
    [0x85] = {PLAIN, 0, 1, 1},          /* TUPLE1 */
    [0x86] = {PLAIN, 0, 2, 1},          /* TUPLE2 */
    [0x87] = {PLAIN, 0, 3, 1},          /* TUPLE3 */
    ['t'] = {PLAIN, 0, TO_MARK, 1},     /* TUPLE */
    [']'] = {PLAIN, 0, 0, 1},           /* EMPTY_LIST */
    ['a'] = {PLAIN, 0, 1, 0},           /* APPEND */
    ['e'] = {PLAIN, 0, TO_MARK, 0},     /* APPENDS */
    ['}'] = {PLAIN, 0, 0, 1},           /* EMPTY_DICT */
    ['s'] = {SET_ITEMS, 0, 2, 0},       /* SETITEM */
    ['u'] = {SET_ITEMS, 0, TO_MARK, 0}, /* SETITEMS */
    [0x8f] = {PLAIN, 0, 0, 1},          /* EMPTY_SET */
    [0x90] = {PLAIN, 0, TO_MARK, 0},    /* ADDITEMS */
    [0x91] = {PLAIN, 0, TO_MARK, 1},    /* FROZENSET */
    ['q'] = {PUT, 1, 0, 0},             /* BINPUT */
    ['r'] = {PUT, 4, 0, 0},             /* LONG_BINPUT */
    [0x94] = {MEMOIZE, 0, 0, 0},        /* MEMOIZE */
    ['h'] = {GET, 1, 0, 1},             /* BINGET */
    ['j'] = {GET, 4, 0, 1},             /* LONG_BINGET */
    ['c'] = {GLOBAL, 0, 0, 1},          /* GLOBAL */
    [0x93] = {PLAIN, 0, 2, 1},          /* STACK_GLOBAL */
    [0x82] = {PLAIN, 1, 0, 1},          /* EXT1 */
    [0x83] = {PLAIN, 2, 0, 1},          /* EXT2 */
    [0x84] = {PLAIN, 4, 0, 1},          /* EXT4 */
    ['R'] = {PLAIN, 0, 2, 1},           /* REDUCE */
    ['b'] = {PLAIN, 0, 1, 0},           /* BUILD */
    [0x81] = {PLAIN, 0, 2, 1},          /* NEWOBJ */
    [0x92] = {PLAIN, 0, 3, 1},          /* NEWOBJ_EX */
    ['Q'] = {PLAIN, 0, 1, 1},           /* BINPERSID */
};

struct memo {
    uint64_t key;
    const void *word;
};

struct scan {
    FILE *file;
    int64_t left;
    const struct checkpoint_pickle_reader *reader;
    LIST(struct checkpoint_pickle_value) stack;
    LIST(size_t) marks;
    LIST(struct memo) memos; /* of words alone. A pickler's keys rise, so they are sorted. */
    uint64_t next_key;
};

static void scan_clear(struct scan *scan)
{
    free(scan->stack.items);
    free(scan->marks.items);
    free(scan->memos.items);
}

static int next_byte(struct scan *scan)
{
    return scan->left-- > 0 ? getc_unlocked(scan->file) : EOF;
}

static bool is_at_end(const struct scan *scan)
{
    return scan->left < 0 || feof(scan->file) || ferror(scan->file);
}

static uint64_t read_number(struct scan *scan, uint64_t bytes)
{
    uint64_t value = 0;

    for (uint64_t i = 0; i < bytes; i++)
        value |= (uint64_t)(next_byte(scan) & 0xff) << 8 * i;
    return value;
}

static void skip(struct scan *scan, uint64_t bytes)
{
    if (scan->left < 0 || bytes > (uint64_t)scan->left ||
        fseeko(scan->file, (off_t)bytes, SEEK_CUR))
        scan->left = -1;
    else
        scan->left -= (int64_t)bytes;
}

static void skip_line(struct scan *scan)
{
    for (int byte = 0; byte != '\n' && byte != EOF;)
        byte = next_byte(scan);
}

static const void *read_word(struct scan *scan, uint64_t bytes)
{
    char text[MAX_WORD_BYTES + 1];

    for (uint64_t i = 0; i < bytes; i++)
        text[i] = (char)next_byte(scan);
    text[bytes] = '\0';
    return scan->reader->recognise(scan->reader->context, text);
}

static int64_t unless_negative(uint64_t number, uint64_t bytes)
{
    return bytes && number >> (8 * bytes - 1) ? -1 : (int64_t)number;
}

static int by_key(const void *key, const void *memo)
{
    ORDER_BY(*(const uint64_t *)key, ((const struct memo *)memo)->key);
    return 0;
}

static const void *recall(const struct scan *scan, uint64_t key)
{
    const struct memo *memo = scan->memos.count ? bsearch(&key, scan->memos.items,
                                                          scan->memos.count, sizeof(*memo), by_key)
                                                : NULL;

    return memo ? memo->word : NULL;
}

static void remember(struct scan *scan, uint64_t key)
{
    const struct checkpoint_pickle_value *top = LIST_LAST(&scan->stack);

    scan->next_key = key + 1;
    if (top && top->word)
        LIST_ADD(&scan->memos, (struct memo){key, top->word});
}

/* Does all but the pops and pushes, and yields what a push would be. */
static struct checkpoint_pickle_value act(struct scan *scan, enum action action, uint64_t argument)
{
    struct checkpoint_pickle_value value = PLACEHOLDER;

    value.is_plain = action == NONE || action == STRING || action == UNSIGNED || action == SIGNED;
    if (action == STRING && argument <= MAX_WORD_BYTES) {
        value.word = read_word(scan, argument);
    } else if (action == LONG && argument <= sizeof(value.count)) {
        value.count = unless_negative(read_number(scan, argument), argument);
    } else if (action == STRING || action == LONG || action == BYTES) {
        skip(scan, argument);
    } else if (action == UNSIGNED || action == SIGNED) {
        value.count = unless_negative(argument, sizeof(int32_t));
    } else if (action == GET) {
        value.word = recall(scan, argument);
    } else if (action == PUT || action == MEMOIZE) {
        remember(scan, action == PUT ? argument : scan->next_key);
    } else if (action == MARK) {
        LIST_ADD(&scan->marks, scan->stack.count);
    } else if (action == GLOBAL) {
        skip_line(scan);
        skip_line(scan);
    }
    return value;
}

static bool pop(struct scan *scan, const struct opcode *opcode)
{
    size_t count = (size_t)opcode->pops;

    if (opcode->pops == TO_MARK && scan->marks.count)
        count = scan->stack.count - scan->marks.items[--scan->marks.count];
    if (count > scan->stack.count)
        return false;
    scan->stack.count -= count;
    if (opcode->action == SET_ITEMS && count && scan->reader->on_items)
        scan->reader->on_items(scan->reader->context, scan->stack.count == 1,
                               scan->stack.items + scan->stack.count, count);
    return true;
}

bool checkpoint_pickle_scan(FILE *file, int64_t size, const struct checkpoint_pickle_reader *reader,
                            struct error *error)
{
    CLEANUP(scan_clear) struct scan scan = {.file = file, .left = size, .reader = reader};

    for (;;) {
        int64_t at = size - scan.left;
        const struct opcode *opcode = &opcodes[next_byte(&scan) & 0xff];
        uint64_t argument = read_number(&scan, (uint64_t)opcode->argument_bytes);
        struct checkpoint_pickle_value value = act(&scan, opcode->action, argument);

        if (is_at_end(&scan))
            return error_set(error, "truncated: its pickle has no end");
        if (opcode->action == UNKNOWN || !pop(&scan, opcode))
            return error_set(error, "damaged: it is no pickle at byte %" PRId64, at);
        if (opcode->action == STOP)
            return true;
        if (scan.stack.count == MAX_HELD || scan.marks.count == MAX_HELD ||
            scan.memos.count == MAX_HELD)
            return error_set(error, "its pickle holds over %d values at once", MAX_HELD);
        if (opcode->pushes)
            LIST_ADD(&scan.stack, value);
    }
}
