/*
 * deploy.h
 *		Linting deploys in turn.
 */
#ifndef IDEMKEY_ENGINE_DEPLOY_H
#define IDEMKEY_ENGINE_DEPLOY_H

#include "lint/engine/options.h"
#include "lint/report/finding.h"

extern void lint_deploys(const List *deploys, const Options *options,
						 FindingVisitor visit, void *arg);

#endif /* IDEMKEY_ENGINE_DEPLOY_H */
