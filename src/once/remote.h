/*
 * remote.h
 *		Refusing a keyed write that another server commits by itself.
 */
#ifndef IDEMKEY_ONCE_REMOTE_H
#define IDEMKEY_ONCE_REMOTE_H

extern void remote_init(void);

#endif /* IDEMKEY_ONCE_REMOTE_H */
