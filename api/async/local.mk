api_libplait_la_SOURCES += \
	api/async/blocked.h \
	api/async/cancel.c \
	api/async/future.c \
	api/async/future.h \
	api/async/jobs.c \
	api/async/lanes.c \
	api/async/lanes.h \
	api/async/promise.c \
	api/async/runner.c \
	api/async/tokens.c \
	api/async/tokens.h \
	api/async/wait.c \
	api/async/work.c \
	api/async/work.h
