/* Allocation that cannot fail, and scope-bound cleanup.
 *
 * Out of memory aborts: all state is in the API server, so a restart is the safe answer. */
#pragma once

#include <dirent.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Calls function(&variable) when the variable leaves scope. */
#define CLEANUP(function) __attribute__((cleanup(function)))

/* Defines destructor##_at, for CLEANUP, from a destructor that accepts NULL. */
#define DEFINE_CLEANUP(type, destructor)                                                   \
    __attribute__((unused)) static inline void destructor##_at(__typeof__(type) *variable) \
    {                                                                                      \
        destructor(*variable);                                                             \
    }

#define AUTO_FREE CLEANUP(mem_free_at)
#define AUTO_CLOSE CLEANUP(mem_close_at) /* a file descriptor, or -1 */
#define AUTO_FILE CLEANUP(mem_fclose_at)
#define AUTO_DIR CLEANUP(mem_closedir_at)

/* Yields the pointer and leaves NULL behind, to move ownership out of a CLEANUP variable. */
#define TAKE(pointer)                           \
    ({                                          \
        __typeof__(pointer) taken_ = (pointer); \
        (pointer) = NULL;                       \
        taken_;                                 \
    })

#define UNUSED __attribute__((unused)) /* a parameter that a library's callback must take */
#define RETURNS_NONNULL __attribute__((returns_nonnull))
#define PRINTF(format_index, first_index) __attribute__((format(printf, format_index, first_index)))

/* Each result is the caller's, to free(). */
void *mem_alloc(size_t count, size_t size) RETURNS_NONNULL; /* zeroed */
void *mem_resize(void *memory, size_t count, size_t size) RETURNS_NONNULL;
char *mem_strdup(const char *text); /* NULL for NULL */
char *mem_strndup(const char *text, size_t length) RETURNS_NONNULL;
char *mem_printf(const char *format, ...) PRINTF(1, 2) RETURNS_NONNULL;
char *mem_vprintf(const char *format, va_list arguments) PRINTF(1, 0) RETURNS_NONNULL;

/* Zeroed, and shared with the processes that are forked later. To munmap(). */
void *mem_shared(size_t size) RETURNS_NONNULL;

/* In a function whose last named parameter is `format`: the text that its arguments make. */
#define MEM_FORMAT(format)                             \
    ({                                                 \
        va_list arguments_;                            \
        va_start(arguments_, format);                  \
        char *text_ = mem_vprintf(format, arguments_); \
        va_end(arguments_);                            \
        text_;                                         \
    })

/* Aborts if a library's allocator returned NULL, and otherwise returns its result. */
void *mem_check(void *memory) RETURNS_NONNULL;

void mem_free_at(void *variable);
void mem_close_at(const int *variable);
void mem_fclose_at(FILE **variable);
void mem_closedir_at(DIR **variable);
