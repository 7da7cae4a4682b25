package native

import (
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/elastic/go-seccomp-bpf/arch"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// allowedCalls are the system calls that a command may make with any arguments. A name that this
// architecture lacks is skipped. Left out is all that concerns mounts, namespaces, modules, keys,
// the clock, BPF, perf, io_uring and userfaultfd.
const allowedCalls = `
	read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2 lseek sendfile splice tee
	vmsplice copy_file_range open openat openat2 creat close close_range dup dup2 dup3 pipe pipe2 fcntl
	ioctl flock fsync fdatasync sync syncfs sync_file_range fadvise64 readahead fallocate truncate ftruncate

	stat fstat lstat fstatat newfstatat statx statfs fstatfs access faccessat faccessat2 getdents getdents64
	getcwd chdir fchdir mkdir mkdirat rmdir rename renameat renameat2 link linkat unlink unlinkat symlink
	symlinkat readlink readlinkat mknod mknodat chmod fchmod fchmodat fchmodat2 chown fchown lchown fchownat
	umask utime utimes utimensat futimesat getxattr lgetxattr fgetxattr setxattr lsetxattr fsetxattr
	listxattr llistxattr flistxattr removexattr lremovexattr fremovexattr

	poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait epoll_pwait2
	eventfd eventfd2 signalfd signalfd4 inotify_init inotify_init1 inotify_add_watch inotify_rm_watch
	io_setup io_destroy io_submit io_cancel io_getevents io_pgetevents

	brk mmap munmap mremap mprotect madvise mincore msync mlock mlock2 munlock mlockall munlockall mseal
	memfd_create membarrier get_mempolicy pkey_alloc pkey_free pkey_mprotect map_shadow_stack

	fork vfork execve execveat exit exit_group wait4 waitid getpid getppid gettid getpgid getpgrp setpgid
	getsid setsid set_tid_address set_robust_list get_robust_list rseq futex futex_waitv futex_wait
	futex_wake futex_requeue arch_prctl prctl personality pidfd_open pidfd_send_signal ptrace
	process_vm_readv process_vm_writev seccomp landlock_create_ruleset landlock_add_rule landlock_restrict_self

	getuid geteuid getgid getegid getresuid getresgid getgroups setuid setgid setreuid setregid setresuid
	setresgid setfsuid setfsgid setgroups capget capset getrlimit setrlimit getrusage getpriority setpriority
	ioprio_get ioprio_set getcpu sched_yield sched_getaffinity sched_setaffinity sched_getattr sched_setattr
	sched_getparam sched_setparam sched_getscheduler sched_setscheduler sched_get_priority_max
	sched_get_priority_min sched_rr_get_interval

	kill tkill tgkill pause alarm rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigsuspend
	rt_sigtimedwait rt_sigqueueinfo rt_tgsigqueueinfo sigaltstack restart_syscall

	time times gettimeofday clock_gettime clock_getres clock_nanosleep nanosleep getitimer setitimer
	timer_create timer_delete timer_settime timer_gettime timer_getoverrun timerfd_create timerfd_settime
	timerfd_gettime uname sysinfo getrandom

	bind listen accept accept4 connect shutdown getsockname getpeername getsockopt setsockopt sendto sendmsg
	sendmmsg recvfrom recvmsg recvmmsg

	shmget shmat shmdt shmctl semget semop semtimedop semctl msgget msgsnd msgrcv msgctl mq_open mq_unlink
	mq_timedsend mq_timedreceive mq_notify mq_getsetattr`

// The offsets in the kernel's struct seccomp_data. The architectures that we support are
// little-endian, so an argument's low half comes first.
const (
	atNumber = 0
	atArch   = 4
	atArgs   = 16
)

var (
	allow  = bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW}
	forbid = bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)}
	// unknown makes a C library fall back to an older call. That is how clone3, whose flags no
	// filter can see, becomes clone.
	unknown = bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)}
)

// seccompFilter is assembled here because go-seccomp-bpf's policies cannot answer ENOSYS by default.
var seccompFilter = sync.OnceValues(func() ([]unix.SockFilter, error) {
	if runtime.GOARCH != "amd64" && runtime.GOARCH != "arm64" {
		return nil, &UnavailableError{
			Cause: "the native driver has no seccomp filter for " + runtime.GOARCH,
			Fix:   "run the sandbox-broker on amd64 or arm64",
		}
	}
	cpu, err := arch.GetInfo(runtime.GOARCH)
	if err != nil {
		return nil, err
	}
	// Other families, such as vsock, can reach past a network namespace.
	families := allowIfOneOf(argument(0), unix.AF_UNIX, unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK)
	return assemble(
		[]bpf.Instruction{
			bpf.LoadAbsolute{Off: atArch, Size: 4},
			bpf.JumpIf{Cond: bpf.JumpEqual, Val: uint32(cpu.ID), SkipTrue: 1},
			unknown,
			bpf.LoadAbsolute{Off: atNumber, Size: 4},
		},
		forCall(unix.SYS_CLONE, argument(0), bpf.JumpIf{Cond: bpf.JumpBitsSet, Val: namespaces, SkipTrue: 1}, allow, forbid),
		forCall(unix.SYS_SOCKET, families...),
		forCall(unix.SYS_SOCKETPAIR, families...),
		// A process may set only its own limits, or it could starve PID 1.
		forCall(unix.SYS_PRLIMIT64, allowIfOneOf(argument(0), 0)...),
		allowRanges(cpu),
	)
})

// withoutReserving adds a ban on the calls that take any amount of disk in an instant, some of them
// past RLIMIT_FSIZE. They fail as on a file system that lacks them, so programs write instead.
func withoutReserving(filter []unix.SockFilter) ([]unix.SockFilter, error) {
	// FS_IOC_RESVSP, FS_IOC_RESVSP64 and FS_IOC_ZERO_RANGE.
	const reserve, reserve64, zeroRange = 0x40305828, 0x4030582a, 0x40305839
	lacking := bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(unix.EOPNOTSUPP)}
	number := []bpf.Instruction{bpf.LoadAbsolute{Off: atNumber, Size: 4}}
	ban, err := assemble(
		number, forCall(unix.SYS_FALLOCATE, argument(1), bpf.JumpIf{Cond: bpf.JumpBitsSet, Val: unix.FALLOC_FL_PUNCH_HOLE, SkipTrue: 1}, lacking),
		number, forCall(unix.SYS_IOCTL, argument(1),
			bpf.JumpIf{Cond: bpf.JumpEqual, Val: reserve, SkipTrue: 2},
			bpf.JumpIf{Cond: bpf.JumpEqual, Val: reserve64, SkipTrue: 1},
			bpf.JumpIf{Cond: bpf.JumpEqual, Val: zeroRange, SkipFalse: 1},
			lacking),
	)
	return append(ban, filter...), err
}

func assemble(parts ...[]bpf.Instruction) ([]unix.SockFilter, error) {
	raw, err := bpf.Assemble(slices.Concat(parts...))
	filter := make([]unix.SockFilter, len(raw))
	for i, instruction := range raw {
		filter[i] = unix.SockFilter{Code: instruction.Op, Jt: instruction.Jt, Jf: instruction.Jf, K: instruction.K}
	}
	return filter, err
}

func argument(index uint32) bpf.Instruction {
	return bpf.LoadAbsolute{Off: atArgs + 8*index, Size: 4}
}

// forCall runs a rule for one system call. What follows a rule that does not return must load the number again.
func forCall(number uint32, rule ...bpf.Instruction) []bpf.Instruction {
	return append([]bpf.Instruction{bpf.JumpIf{Cond: bpf.JumpEqual, Val: number, SkipFalse: uint8(len(rule))}}, rule...)
}

func allowIfOneOf(load bpf.Instruction, values ...uint32) []bpf.Instruction {
	rule := []bpf.Instruction{load}
	for _, value := range values {
		rule = append(rule, bpf.JumpIf{Cond: bpf.JumpEqual, Val: value, SkipFalse: 1}, allow)
	}
	return append(rule, forbid)
}

// allowRanges tests runs of numbers and not each one, because every command pays for the kernel to
// compile the filter.
func allowRanges(cpu *arch.Info) []bpf.Instruction {
	allowed := map[int]bool{}
	last := 0
	for name := range strings.FieldsSeq(allowedCalls) {
		if number, ok := cpu.SyscallNames[name]; ok {
			allowed[number], last = true, max(last, number)
		}
	}
	var rules []bpf.Instruction
	for number := 0; number <= last; number++ {
		if allowed[number] == allowed[number+1] {
			continue
		}
		verdict := unknown
		if allowed[number] {
			verdict = allow
		}
		rules = append(rules, bpf.JumpIf{Cond: bpf.JumpGreaterThan, Val: uint32(number), SkipTrue: 1}, verdict)
	}
	return append(rules, unknown)
}
