api_libplait_la_SOURCES += \
	api/lock/callers.c \
	api/lock/callers.h \
	api/lock/choose.c \
	api/lock/choose.h \
	api/lock/handle.c \
	api/lock/handle.h \
	api/lock/hold.c \
	api/lock/hold.h \
	api/lock/jobs.h \
	api/lock/lease.c \
	api/lock/lease.h \
	api/lock/name.c \
	api/lock/name.h \
	api/lock/owner.c \
	api/lock/owner.h \
	api/lock/path.c \
	api/lock/path.h \
	api/lock/retry.c \
	api/lock/retry.h \
	api/lock/state.c \
	api/lock/state.h \
	api/lock/wait.c \
	api/lock/wait.h
