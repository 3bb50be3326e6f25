// Does three jobs and then waits. After a stop signal it finishes the job in hand.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "imports.h"

// Replaces the file whole, so that no crash can leave half of it.
static void save(int job) {
    FILE *draft = fopen("/data/done.new", "w");
    if (!draft || fprintf(draft, "%d\n", job) < 0 || fflush(draft) || fsync(fileno(draft)) || fclose(draft) ||
        rename("/data/done.new", "/data/done")) {
        perror("cannot save");
        exit(1);
    }
}

static winddown_lifecycle_signals_borrow_listener_t listen_for_stop(void) {
    winddown_lifecycle_signals_signal_t signals[] = {WINDDOWN_LIFECYCLE_SIGNALS_SIGNAL_TERMINATE,
                                                     WINDDOWN_LIFECYCLE_SIGNALS_SIGNAL_INTERRUPT};
    winddown_lifecycle_signals_list_signal_t list = {signals, 2};
    return winddown_lifecycle_signals_borrow_listener(winddown_lifecycle_signals_constructor_listener(&list));
}

static winddown_lifecycle_work_own_task_t begin(int job) {
    char text[16];
    snprintf(text, sizeof text, "job %d", job);
    imports_string_t label;
    imports_string_set(&label, text);
    return winddown_lifecycle_work_constructor_task(&label);
}

int main(int count, char **arguments) {
    bool careless = count > 1 && strcmp(arguments[1], "careless") == 0;
    winddown_lifecycle_signals_borrow_listener_t stop = listen_for_stop();
    wasi_io_poll_borrow_pollable_t stopping =
        wasi_io_poll_borrow_pollable(winddown_lifecycle_signals_method_listener_subscribe(stop));
    winddown_lifecycle_process_ready();

    for (int job = 1; job <= 3 && !wasi_io_poll_method_pollable_ready(stopping); job++) {
        winddown_lifecycle_work_own_task_t task = begin(job);
        usleep(200000);
        if (careless && wasi_io_poll_method_pollable_ready(stopping)) {
            return 0; // A bug for the fuzzer to find: the job in hand is dropped.
        }
        save(job);
        winddown_lifecycle_work_static_task_finish(task);
        printf("job %d is done\n", job);
    }

    wasi_io_poll_method_pollable_block(stopping);
    winddown_lifecycle_signals_signal_t signal;
    if (winddown_lifecycle_signals_method_listener_next(stop, &signal)) {
        printf("stopped cleanly after %s\n", signal == WINDDOWN_LIFECYCLE_SIGNALS_SIGNAL_TERMINATE ? "TERM" : "INT");
    }
}
