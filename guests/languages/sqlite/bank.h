// What the bank and its verifier agree on.

#include <stdio.h>
#include <stdlib.h>

#include "sqlite3.h"

enum { ACCOUNTS = 8, OPENING_BALANCE = 1000 };

// Ends the guest if SQLite's last call failed.
static inline void require(sqlite3 *db, int result) {
    if (result != SQLITE_OK && result != SQLITE_ROW) {
        fprintf(stderr, "%s\n", sqlite3_errmsg(db));
        exit(1);
    }
}

// With locking, SQLite on WASI makes a folder `PATH.lock` for as long as it holds the lock.
static inline sqlite3 *open_bank(const char *path, int locking) {
    sqlite3 *db;
    const char *vfs = locking ? "unix-dotfile" : "unix-none";
    int result = sqlite3_open_v2(path, &db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, vfs);
    require(db, result);
    return db;
}

// The first column of a query's first row.
static inline long long ask(sqlite3 *db, const char *query) {
    sqlite3_stmt *statement;
    require(db, sqlite3_prepare_v2(db, query, -1, &statement, NULL));
    require(db, sqlite3_step(statement));
    long long answer = sqlite3_column_int64(statement, 0);
    require(db, sqlite3_finalize(statement));
    return answer;
}
