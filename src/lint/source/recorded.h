/*
 * recorded.h
 *		Reading the statements that a tool was seen to send, in place of a
 *		file's own.
 */
#ifndef IDEMKEY_RECORDED_H
#define IDEMKEY_RECORDED_H

#include "lint/source/script.h"
#include "lint/source/text.h"

/*
 * Replace the forward sections of a script by sections of its recorded
 * statements.  The script's layout must have been read.  "file" is the script's
 * text as it was saved.
 */
extern void recorded_replace_sections(Script *script, const Text *file);

#endif /* IDEMKEY_RECORDED_H */
