/*
 * transcript.h
 *		Writing down the statements that a migration tool sends.
 *
 * The command includes this file for the name of the transcript.
 */
#ifndef IDEMKEY_TRANSCRIPT_H
#define IDEMKEY_TRANSCRIPT_H

/* In the data directory.  It exists once a client has connected. */
#define TRANSCRIPT_FILE "idemkey_transcript"

extern void transcript_init(void);

#endif /* IDEMKEY_TRANSCRIPT_H */
