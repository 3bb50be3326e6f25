// Moves money between accounts, one transaction at a time, and prints the number of each that has committed.

#include <stdarg.h>
#include <string.h>

#include "bank.h"

static void execute(sqlite3 *db, const char *format, ...) {
    va_list values;
    va_start(values, format);
    char *sql = sqlite3_vmprintf(format, values);
    va_end(values);
    require(db, sql ? sqlite3_exec(db, sql, NULL, NULL, NULL) : SQLITE_NOMEM);
    sqlite3_free(sql);
}

// The padding puts accounts on different pages, so that a transfer takes several writes.
static void open_accounts(sqlite3 *db) {
    execute(db,
            "BEGIN;"
            "CREATE TABLE accounts (id INTEGER PRIMARY KEY, balance INTEGER, padding BLOB);"
            "WITH RECURSIVE ids (id) AS (SELECT 0 UNION ALL SELECT id + 1 FROM ids LIMIT %d)"
            "INSERT INTO accounts SELECT id, %d, zeroblob(200) FROM ids;"
            "COMMIT",
            ACCOUNTS, OPENING_BALANCE);
}

// The database's user version counts its transfers.
static void transfer(sqlite3 *db, long long number) {
    execute(db,
            "BEGIN;"
            "UPDATE accounts SET balance = balance - %lld WHERE id = %lld;"
            "UPDATE accounts SET balance = balance + %lld WHERE id = %lld;"
            "PRAGMA user_version = %lld;"
            "COMMIT",
            number, number % ACCOUNTS, number, (number + ACCOUNTS / 2) % ACCOUNTS, number);
    printf("committed %lld\n", number);
    fflush(stdout);
}

int main(int count, char **arguments) {
    if (count != 6) {
        fputs("usage: bank DATABASE TRANSACTIONS lock|no-lock JOURNAL_MODE SYNCHRONOUS\n", stderr);
        return 2;
    }
    sqlite3 *db = open_bank(arguments[1], strcmp(arguments[3], "lock") == 0);
    // A page of one sector keeps down the number of disks that a power loss can leave.
    execute(db, "PRAGMA page_size = 512; PRAGMA journal_mode = %Q; PRAGMA synchronous = %Q", arguments[4],
            arguments[5]);
    if (ask(db, "SELECT count(*) FROM sqlite_schema") == 0) {
        open_accounts(db);
    }
    long long done = ask(db, "PRAGMA user_version");
    for (long long left = atoll(arguments[2]); left > 0; left--) {
        transfer(db, ++done);
    }
    require(db, sqlite3_close(db));
    return 0;
}
