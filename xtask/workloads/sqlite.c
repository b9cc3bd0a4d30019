// Runs the SQL on standard input in a new database, and prints every row.

#include <stdio.h>

#include "sqlite3.h"

static char script[1 << 16];

static int print_row(void *unused, int columns, char **values, char **names) {
  for (int i = 0; i < columns; i++)
    printf("%s%c", values[i] ? values[i] : "NULL", i + 1 < columns ? '|' : '\n');
  return 0;
}

int main(void) {
  fread(script, 1, sizeof script - 1, stdin);
  if (!feof(stdin)) {
    fputs("the script is too long\n", stderr);
    return 1;
  }
  sqlite3 *database;
  // The empty name is a temporary file, so the pager does real I/O once its cache is full.
  if (sqlite3_open("", &database) || sqlite3_exec(database, script, print_row, NULL, NULL)) {
    fprintf(stderr, "%s\n", sqlite3_errmsg(database));
    return 1;
  }
  return sqlite3_close(database);
}
