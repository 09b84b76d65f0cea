/*
 * network.c
 *		Keeping a child process from connecting to any server but the scratch
 *		server.
 *
 * A child installs a seccomp filter that suspends each connect(), and sends us
 * the filter's descriptor.  A thread of ours reads the address, and lets the
 * call go on or fails it.  That needs no privilege, and unlike a namespace it
 * works in a default container.  Landlock could neither tell a host by its
 * address nor tell us what it refused.
 *
 * That thread is the "judge".  It is not a child process because Yama lets only
 * an ancestor read a process's memory.  The fence stops accidents, and not a
 * program that means to escape.
 */
#include "postgres_fe.h"

#include "cli/scratch/network.h"

#if __has_include(<seccomp.h>)

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "cli/base/array.h"
#include "cli/base/message.h"

/* The level of libseccomp's API at which a suspended call can go on */
#define NEEDED_API 6

#define MAX_NAMED 5

/* What a child sends with its filter's descriptor */
typedef struct Enrolment
{
	Fenced kind;
	ScratchAddress allowed;
} Enrolment;

/* The control data of a message that carries one descriptor */
typedef union Rights
{
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(int))];
} Rights;

/* The judge reads the first socket, and children write to the second. */
static int channel[2];

static pthread_mutex_t refused_lock = PTHREAD_MUTEX_INITIALIZER;
static Array refused;

/*
 * Install the filter, and return its descriptor or -1.  TCP Fast Open and
 * io_uring can connect without connect(), so we make them seem unsupported.
 */
static int
install_filter(void)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
	uint32 unsupported = SCMP_ACT_ERRNO(EOPNOTSUPP);

	if (seccomp_api_get() < NEEDED_API ||
		seccomp_attr_set(filter, SCMP_FLTATR_CTL_SSB, true) != 0 ||
		seccomp_rule_add(filter, SCMP_ACT_NOTIFY, SCMP_SYS(connect), 0) != 0 ||
		seccomp_rule_add(
			filter, unsupported, SCMP_SYS(sendto), 1,
			SCMP_A3(SCMP_CMP_MASKED_EQ, MSG_FASTOPEN, MSG_FASTOPEN)) != 0 ||
		seccomp_rule_add(
			filter, unsupported, SCMP_SYS(sendmsg), 1,
			SCMP_A2(SCMP_CMP_MASKED_EQ, MSG_FASTOPEN, MSG_FASTOPEN)) != 0 ||
		seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS),
						 SCMP_SYS(io_uring_setup), 0) != 0 ||
		seccomp_load(filter) != 0)
		return -1;
	return seccomp_notify_fd(filter);
}

void
network_fence(Fenced kind, const ScratchAddress *allowed)
{
	int listener = install_filter();
	Enrolment enrolment = {kind, *allowed};
	struct iovec data = {&enrolment, sizeof(enrolment)};
	Rights rights = {.header = {.cmsg_len = CMSG_LEN(sizeof(int)),
								.cmsg_level = SOL_SOCKET,
								.cmsg_type = SCM_RIGHTS}};
	struct msghdr message = {.msg_iov = &data,
							 .msg_iovlen = 1,
							 .msg_control = &rights,
							 .msg_controllen = sizeof(rights)};

	memcpy(CMSG_DATA(&rights.header), &listener, sizeof(int));
	if (listener < 0 || sendmsg(channel[1], &message, 0) < 0)
	{
		fprintf(stderr, "could not fence the network: %m\n");
		_exit(EXIT_FAILURE);
	}
	close(listener);
}

/* Receive what network_fence() sent, and return the descriptor or -1. */
static int
receive_enrolment(Enrolment *enrolment)
{
	struct iovec data = {enrolment, sizeof(Enrolment)};
	Rights rights;
	struct msghdr message = {.msg_iov = &data,
							 .msg_iovlen = 1,
							 .msg_control = &rights,
							 .msg_controllen = sizeof(rights)};
	int listener = -1;

	if (recvmsg(channel[0], &message, MSG_CMSG_CLOEXEC) > 0 &&
		CMSG_FIRSTHDR(&message) != NULL)
		memcpy(&listener, CMSG_DATA(&rights.header), sizeof(int));
	return listener;
}

/*
 * Read the arguments of a suspended connect(), or return false if we cannot.
 * Root in a container cannot read the memory of "nobody", so this thread first
 * takes the process's user and group as its file system IDs.
 */
static bool
read_destination(const struct seccomp_notif *call, Destination *destination)
{
	size_t length =
		Min((socklen_t) call->data.args[2], sizeof(destination->address) - 1);
	char path[MAXPGPATH];
	char protocol[16] = "";
	struct stat process;
	int memory;
	bool is_read;

	snprintf(path, sizeof(path), "/proc/%u", call->pid);
	if (stat(path, &process) != 0)
		return false;
	setfsgid(process.st_gid);
	setfsuid(process.st_uid);

	snprintf(path, sizeof(path), "/proc/%u/fd/%d", call->pid,
			 (int) call->data.args[0]);
	(void) getxattr(path, "system.sockprotoname", protocol, sizeof(protocol));
	*destination = (Destination){.is_udp = strncmp(protocol, "UDP", 3) == 0};

	snprintf(path, sizeof(path), "/proc/%u/mem", call->pid);
	if ((memory = open(path, O_RDONLY | O_CLOEXEC)) < 0)
		return false;
	is_read = pread(memory, &destination->address, length,
					(off_t) call->data.args[1]) == length;
	close(memory);
	return is_read;
}

/* Answer one suspended call, noting a refusal before the caller sees it. */
static void
judge_call(int listener, const ScratchAddress *allowed)
{
	struct seccomp_notif *call;
	struct seccomp_notif_resp *answer;
	Destination destination;

	if (seccomp_notify_alloc(&call, &answer) != 0)
		fail("out of memory");
	if (seccomp_notify_receive(listener, call) == 0)
	{
		const char *name = read_destination(call, &destination)
							   ? destination_refusal(&destination, allowed)
							   : "an address that idemkey may not read";

		*answer = (struct seccomp_notif_resp){
			.id = call->id,
			.error = name != NULL ? -EPERM : 0,
			.flags = name != NULL ? 0 : SECCOMP_USER_NOTIF_FLAG_CONTINUE};
		pthread_mutex_lock(&refused_lock);
		if (name != NULL && refused.count < MAX_NAMED &&
			seccomp_notify_id_valid(listener, call->id) == 0)
			array_add_string(&refused, name);
		pthread_mutex_unlock(&refused_lock);
		seccomp_notify_respond(listener, answer);
	}
	seccomp_notify_free(call, answer);
}

/* Close a filter's descriptor, if it is open, and make poll() skip it. */
static void
stop_watching(struct pollfd *watched)
{
	if (watched->fd >= 0)
		close(watched->fd);
	*watched = (struct pollfd){-1, POLLIN};
}

/* The judge's thread, which watches each kind's descriptor and the channel */
static void *
judge(void *unused)
{
	struct pollfd watched[FENCED_COUNT + 1];
	ScratchAddress allowed[FENCED_COUNT];
	Enrolment enrolment;
	int listener;

	for (int i = 0; i <= FENCED_COUNT; i++)
		watched[i] =
			(struct pollfd){i < FENCED_COUNT ? -1 : channel[0], POLLIN};
	for (;;)
	{
		if (poll(watched, lengthof(watched), -1) < 0)
			continue;
		for (int i = 0; i < FENCED_COUNT; i++)
		{
			if (watched[i].revents & POLLIN)
				judge_call(watched[i].fd, &allowed[i]);
			else if (watched[i].revents != 0)
				stop_watching(&watched[i]);
		}
		if (watched[FENCED_COUNT].revents != 0 &&
			(listener = receive_enrolment(&enrolment)) >= 0)
		{
			stop_watching(&watched[enrolment.kind]);
			watched[enrolment.kind].fd = listener;
			allowed[enrolment.kind] = enrolment.allowed;
		}
	}
	return NULL;
}

/*
 * Does the kernel accept our filter?  A filter cannot be removed, so we try it
 * in a child process.
 */
static bool
can_install_filter(void)
{
	pid_t pid = fork();
	int status;

	if (pid == 0)
		_exit(install_filter() < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
	return pid > 0 && waitpid(pid, &status, 0) == pid && status == 0;
}

const char *
network_prepare(void)
{
	static bool is_ready;
	pthread_t thread;
	sigset_t all;
	sigset_t before;

	if (is_ready)
		return NULL;
	if (!can_install_filter())
		return "the kernel does not let it supervise a process with seccomp";

	/* The main thread must get every signal. */
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	if (socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, channel) != 0 ||
		(errno = pthread_create(&thread, NULL, judge, NULL)) != 0)
		fail("could not start to watch the network: %m");
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	is_ready = true;
	return NULL;
}

char *
network_take_refused(void)
{
	char *names = NULL;

	pthread_mutex_lock(&refused_lock);
	for (int i = 0; i < refused.count; i++)
		names = psprintf("%s%s%s", names ? names : "", names ? ", " : "",
						 (char *) refused.items[i]);
	refused.count = 0;
	pthread_mutex_unlock(&refused_lock);
	return names;
}

#else /* no libseccomp */

const char *
network_prepare(void)
{
	return "it was built without libseccomp, which needs Linux";
}

void
network_fence(Fenced kind, const ScratchAddress *allowed)
{
	abort();
}

char *
network_take_refused(void)
{
	return NULL;
}

#endif /* no libseccomp */
