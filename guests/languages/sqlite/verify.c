// Checks a bank's database after a crash. Its standard input is all that the bank printed.

#include <string.h>

#include "bank.h"

static int fail(const char *problem, long long found, long long expected) {
    fprintf(stderr, "%s: %lld, not %lld\n", problem, found, expected);
    return 1;
}

int main(int count, char **arguments) {
    if (count != 3) {
        fputs("usage: verify DATABASE COMMITS_THAT_A_POWER_LOSS_MAY_TAKE\n", stderr);
        return 2;
    }
    long long reported = 0;
    while (scanf(" committed %lld", &reported) == 1) {
    }

    sqlite3 *db = open_bank(arguments[1], 0);
    long long faults = ask(db, "SELECT count(*) FROM pragma_integrity_check WHERE integrity_check != 'ok'");
    if (faults != 0) {
        return fail("corrupt, faults in the integrity check", faults, 0);
    }
    long long kept = ask(db, "PRAGMA user_version");
    if (kept > 0 || ask(db, "SELECT count(*) FROM sqlite_schema") > 0) {
        long long sum = ask(db, "SELECT sum(balance) FROM accounts");
        if (sum != ACCOUNTS * OPENING_BALANCE) {
            return fail("corrupt, the sum of the accounts", sum, ACCOUNTS * OPENING_BALANCE);
        }
    }
    const char *cause = getenv("WINDDOWN_CAUSE");
    long long may_lose = cause && strcmp(cause, "power-loss") == 0 ? atoll(arguments[2]) : 0;
    return kept + may_lose < reported ? fail("commits were lost, the last one kept", kept, reported) : 0;
}
