#include "base/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

void *mem_check(void *memory)
{
    if (!memory) {
        fputs("out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *mem_alloc(size_t count, size_t size)
{
    return mem_check(calloc(count ? count : 1, size ? size : 1));
}

void *mem_resize(void *memory, size_t count, size_t size)
{
    return mem_check(reallocarray(memory, count ? count : 1, size ? size : 1));
}

void *mem_shared(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    return mem_check(memory == MAP_FAILED ? NULL : memory);
}

char *mem_strdup(const char *text)
{
    return text ? mem_check(strdup(text)) : NULL;
}

char *mem_strndup(const char *text, size_t length)
{
    return mem_check(strndup(text, length));
}

char *mem_vprintf(const char *format, va_list arguments)
{
    char *text = NULL;

    return mem_check(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *mem_printf(const char *format, ...)
{
    return MEM_FORMAT(format);
}

void mem_free_at(void *variable)
{
    free(*(void **)variable);
}

void mem_close_at(const int *variable)
{
    if (*variable >= 0)
        close(*variable);
}

void mem_fclose_at(FILE **variable)
{
    if (*variable)
        fclose(*variable);
}

void mem_closedir_at(DIR **variable)
{
    if (*variable)
        closedir(*variable);
}
