/*
 * sql.h
 *		The SQL files of this folder, which the build turns into strings.
 */
#ifndef IDEMKEY_CLI_SQL_H
#define IDEMKEY_CLI_SQL_H

extern const char actions_sql[];
extern const char after_dump_sql[];
extern const char changed_rows_sql[];
extern const char sequences_sql[];
extern const char stand_ins_sql[];
extern const char statements_sql[];
extern const char touched_sql[];

#endif /* IDEMKEY_CLI_SQL_H */
