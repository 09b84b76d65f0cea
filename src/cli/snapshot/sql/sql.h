/*
 * sql.h
 *		The SQL files of this folder, which the build turns into strings.
 */
#ifndef IDEMKEY_CLI_SNAPSHOT_SQL_H
#define IDEMKEY_CLI_SNAPSHOT_SQL_H

extern const char definitions_sql[];
extern const char dependencies_sql[];
extern const char search_path_sql[];
extern const char sizes_sql[];
extern const char version_tables_sql[];

#endif /* IDEMKEY_CLI_SNAPSHOT_SQL_H */
