# Linked into the core, each module and the command. Their linker drops what they do not call.
noinst_LTLIBRARIES += common/libcommon.la
COMMON = common/libcommon.la
common_libcommon_la_CPPFLAGS = $(AM_CPPFLAGS) $(patsubst -I%,-isystem %,$(XXHASH_CFLAGS))
common_libcommon_la_CFLAGS = $(AM_CFLAGS) -ffunction-sections -fdata-sections
common_libcommon_la_SOURCES = \
	common/acl.c \
	common/acl.h \
	common/affinity.c \
	common/buffer.c \
	common/buffer.h \
	common/cgroup.c \
	common/child.c \
	common/child.h \
	common/clock.c \
	common/clock.h \
	common/cpus.h \
	common/errors.c \
	common/errors.h \
	common/fd.c \
	common/fd.h \
	common/float.h \
	common/fork_bar.c \
	common/fork_bar.h \
	common/futex.c \
	common/futex.h \
	common/glibc.c \
	common/grants.c \
	common/grants.h \
	common/hash.c \
	common/hash.h \
	common/image.c \
	common/image.h \
	common/json.c \
	common/json.h \
	common/libc.h \
	common/library.c \
	common/library.h \
	common/linkage.c \
	common/linkage.h \
	common/memory.c \
	common/memory.h \
	common/musl.c \
	common/mutex.c \
	common/mutex.h \
	common/process.c \
	common/process.h \
	common/queue.h \
	common/size.h \
	common/text.c \
	common/text.h \
	common/thread.c \
	common/thread.h
