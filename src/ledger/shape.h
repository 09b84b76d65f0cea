/*
 * shape.h
 *		Lists of column names, stored once for all the results that have them.
 */
#ifndef IDEMKEY_SHAPE_H
#define IDEMKEY_SHAPE_H

#include "lib/stringinfo.h"

extern bool shape_store(const StringInfoData *names, int64 *id);
extern StringInfoData shape_fetch(int64 id);

#endif /* IDEMKEY_SHAPE_H */
