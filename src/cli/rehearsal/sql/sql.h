/*
 * sql.h
 *		The SQL files of this folder, which the build turns into strings.
 */
#ifndef IDEMKEY_CLI_SQL_H
#define IDEMKEY_CLI_SQL_H

extern const char actions_sql[];
extern const char after_dump_sql[];
extern const char changed_rows_sql[];
extern const char discards_sql[];
extern const char leftovers_sql[];
extern const char losses_sql[];
extern const char new_objects_sql[];
extern const char omitted_sql[];
extern const char parents_sql[];
extern const char parts_sql[];
extern const char policies_sql[];
extern const char sequences_sql[];
extern const char settings_sql[];
extern const char stand_ins_sql[];
extern const char statements_sql[];
extern const char tautologies_sql[];
extern const char touched_sql[];
extern const char wanted_sql[];

#endif /* IDEMKEY_CLI_SQL_H */
