/*
 * restore.h
 *		Telling whether the ledger may still be half restored.
 */
#ifndef IDEMKEY_RESTORE_H
#define IDEMKEY_RESTORE_H

extern void restore_note_write(void);
extern char *restore_in_progress(void);

#endif /* IDEMKEY_RESTORE_H */
