/*
 * deploy.h
 *		Linting deploys in turn.
 */
#ifndef IDEMKEY_DEPLOY_H
#define IDEMKEY_DEPLOY_H

#include "lint/files.h"
#include "lint/rules/finding.h"

extern void lint_deploys(const List *deploys, const Options *options,
						 FindingVisitor visit, void *arg);

#endif /* IDEMKEY_DEPLOY_H */
