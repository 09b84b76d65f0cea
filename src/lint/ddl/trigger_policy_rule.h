/*
 * trigger_policy_rule.h
 *		Triggers, policies and rules.
 */
#ifndef IDEMKEY_DDL_TRIGGER_POLICY_RULE_H
#define IDEMKEY_DDL_TRIGGER_POLICY_RULE_H

#include "lint/model/model.h"

extern void apply_create_trigger(Model *model, CreateTrigStmt *statement);
extern void apply_create_policy(Model *model, CreatePolicyStmt *statement);
extern void apply_alter_policy(Model *model, AlterPolicyStmt *statement);
extern void apply_create_rule(Model *model, RuleStmt *statement);

#endif /* IDEMKEY_DDL_TRIGGER_POLICY_RULE_H */
