/*
 * child.h
 *		A process that runs as the server's user, and never outlives us.
 */
#ifndef IDEMKEY_CLI_CHILD_H
#define IDEMKEY_CLI_CHILD_H

/* Hands a new directory over to the server's user. */
extern void child_give_directory(const char *path);

/*
 * Fork, and return true in the child, whose output goes to "output".  The child
 * must end with child_execute() or _exit().  Only one child can exist at a
 * time.
 */
extern bool child_fork(int output);
extern void child_execute(const char *const *argv);

extern bool child_is_running(void);
extern void child_signal(int signal_number);

/* Wait for the child to exit, and return whether it succeeded. */
extern bool child_wait(void);

#endif /* IDEMKEY_CLI_CHILD_H */
