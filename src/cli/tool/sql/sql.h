/*
 * sql.h
 *		The SQL files of this folder, which the build turns into strings.
 */
#ifndef IDEMKEY_CLI_TOOL_SQL_H
#define IDEMKEY_CLI_TOOL_SQL_H

extern const char entries_sql[];
extern const char notes_sql[];

#endif /* IDEMKEY_CLI_TOOL_SQL_H */
