/*
 * catalog.h
 *		Noticing changes to the catalogs.
 */
#ifndef IDEMKEY_ONCE_CATALOG_H
#define IDEMKEY_ONCE_CATALOG_H

extern void catalog_init(void);
extern uint64 catalog_generation(void);

#endif /* IDEMKEY_ONCE_CATALOG_H */
