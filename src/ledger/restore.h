/*
 * restore.h
 *		Detecting that the ledger may be only partly restored.
 */
#ifndef IDEMKEY_RESTORE_H
#define IDEMKEY_RESTORE_H

extern void restore_note_write(void);
extern char *restore_in_progress(void);

#endif /* IDEMKEY_RESTORE_H */
