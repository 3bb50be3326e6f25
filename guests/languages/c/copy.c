// Copies a file in capitals. With `hang` it ignores a stop, and with anything else it fails.

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef LISTEN
__attribute__((import_module("winddown:lifecycle/signals@0.1.0"), import_name("[constructor]listener")))
int listen_for(const unsigned char *signals, size_t count);

// A module that imports the lifecycle interface lends the host its allocator.
__attribute__((export_name("cabi_realloc")))
void *cabi_realloc(void *block, size_t old_size, size_t alignment, size_t size) {
    (void)old_size;
    return size ? realloc(block, size) : (void *)alignment;
}
#endif

static int copy(const char *from, const char *to) {
    FILE *input = fopen(from, "r");
    FILE *output = input ? fopen(to, "w") : NULL;
    if (!output) {
        perror(input ? to : from);
        return 1;
    }
    int count = 0;
    for (int letter; (letter = fgetc(input)) != EOF; count++) {
        fputc(toupper(letter), output);
    }
    printf("copied %d bytes\n", count);
    return fclose(output) != 0;
}

static void hang(void) {
#ifdef LISTEN
    const unsigned char terminate = 3;
    listen_for(&terminate, 1);
#endif
    sleep(3600);
}

int main(int count, char **arguments) {
    if (count == 3) {
        return copy(arguments[1], arguments[2]);
    }
    if (count == 2 && strcmp(arguments[1], "hang") == 0) {
        hang();
    }
    fputs("usage: copy FROM TO\n", stderr);
    return 2;
}
